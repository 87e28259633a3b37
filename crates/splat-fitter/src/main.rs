//! Fits Gaussian splats to posed photos, and renders other cameras at given steps. `models/training/splatting` drives it.
//!
//! Stdin holds native-endian `f32`, and each list starts with its length: the seed and the budget of splats; the steps at
//! which to render; the points, each as position and colour; the cameras to render; and the views, each a camera and its
//! planes of red, green, blue and weight. A camera is its width and height, `fx, fy, cx, cy`, and its rotation and
//! translation from the world. Stdout gets the three planes of each camera at each step, and at last the parameters
//! of each splat.

mod fitting;
mod loss;
mod raster;
mod splat;
#[cfg(test)]
mod tests;

use std::array::from_fn;
use std::io::{self, Read, Write};

use self::fitting::{Fitting, View};
use self::splat::Camera;

struct Request<I>(I);

impl<I: Iterator<Item = f32>> Request<I> {
    fn numbers<const N: usize>(&mut self) -> [f32; N] {
        from_fn(|_| self.0.next().expect("the request is whole"))
    }

    fn count(&mut self) -> usize {
        self.numbers::<1>()[0] as usize
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.count()).map(|_| item(self)).collect()
    }

    fn camera(&mut self) -> Camera {
        let (size, focal, principal) = (from_fn(|_| self.count()), self.numbers(), self.numbers());
        Camera { size, focal, principal, rotation: from_fn(|_| self.numbers()), translation: self.numbers() }
    }

    fn view(&mut self) -> View {
        let camera = self.camera();
        let [red, green, blue, weights] = from_fn(|_| self.0.by_ref().take(camera.size[0] * camera.size[1]).collect());
        View { camera, photo: [red, green, blue], weights }
    }
}

fn main() -> io::Result<()> {
    let mut bytes = vec![];
    io::stdin().read_to_end(&mut bytes)?;
    let mut request = Request(bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes));
    let (rng, budget) = (fastrand::Rng::with_seed(request.count() as u64), request.count());
    let (stops, points) = (request.list(Request::count), request.list(Request::numbers));
    let (cameras, views) = (request.list(Request::camera), request.list(Request::view));
    let mut fitting = Fitting::new(views, &points, budget, stops.last().copied().unwrap_or(0), rng);
    for stop in stops {
        while fitting.step < stop {
            fitting.advance();
        }
        for plane in cameras.iter().flat_map(|camera| fitting.render(camera)) {
            io::stdout().write_all(&Vec::from_iter(plane.into_iter().flat_map(f32::to_ne_bytes)))?;
        }
    }
    io::stdout().write_all(&Vec::from_iter(fitting.splats().flatten().flat_map(f32::to_ne_bytes)))?;
    io::stdout().flush()
}
