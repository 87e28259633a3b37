//! The engine's alignment as a tool, so that the network trains on what it will be given.
//!
//! Reads requests until its input ends, and answers each in native-endian f32:
//!
//! - `I`, then 224x224 pixels of four bytes and 256x384 features: keeps the image, and gives its texture.
//! - `A`, then the numbers of two kept images in u32, and their 256x256 cosines: the grid, the mask, the
//!   match, feature and detail cues, and the blended patches with their weights.
//! - `F`: forgets the images.

#[path = "../../src/stages/align"]
#[expect(dead_code, reason = "training blends textures itself, from the weights")]
mod align {
    pub mod cells;
    pub mod cues;
    pub mod detail;
    pub mod features;
    pub mod homography;
    pub mod products;
    pub mod texture;
}

use std::io::{self, Read, Write};

use align::cells::CELLS;
use align::cues::Cues;
use align::detail::Detail;
use align::{features, products, texture};

const FEATURE_WIDTH: usize = 384;

struct Image {
    features: Vec<f32>,
    detail: Detail,
}

fn read_words(count: usize) -> io::Result<Vec<[u8; 4]>> {
    let mut words = vec![[0; 4]; count];
    io::stdin().read_exact(words.as_flattened_mut())?;
    Ok(words)
}

fn read_floats(count: usize) -> io::Result<Vec<f32>> {
    Ok(read_words(count)?.into_iter().map(f32::from_ne_bytes).collect())
}

fn describe_pair(query: &Image, reference: &Image, similarities: &[f32]) -> Vec<f32> {
    let alignment = features::align(similarities);
    let cues = Cues::new(similarities, &alignment.grid);
    let mut answer = [
        alignment.grid.as_flattened(),
        &alignment.mask,
        cues.planes.as_flattened(),
        products::feature_cues(&query.features, &cues.matched_features(&reference.features)).as_flattened(),
        query.detail.compare(&reference.detail, &alignment.grid).as_flattened(),
    ]
    .concat();
    answer.extend(cues.blends.iter().flat_map(|blend| blend.patches.map(|patch| patch as f32)));
    answer.extend(cues.blends.iter().flat_map(|blend| blend.weights));
    answer
}

fn main() -> io::Result<()> {
    let (mut request, mut images) = ([0], vec![]);
    while io::stdin().read(&mut request)? == 1 {
        let answer = match &request {
            b"I" => {
                let pixels = read_words(texture::IMAGE_SIDE * texture::IMAGE_SIDE)?;
                images.push(Image { features: read_floats(CELLS * FEATURE_WIDTH)?, detail: Detail::new(&pixels) });
                texture::measure(&pixels)
            }
            b"A" => {
                let pair: Vec<_> =
                    read_words(2)?.into_iter().map(|at| &images[u32::from_ne_bytes(at) as usize]).collect();
                describe_pair(pair[0], pair[1], &read_floats(CELLS * CELLS)?)
            }
            b"F" => {
                images.clear();
                vec![]
            }
            _ => return Err(io::Error::other("unknown request")),
        };
        io::stdout().write_all(&answer.into_iter().flat_map(f32::to_ne_bytes).collect::<Vec<_>>())?;
        io::stdout().flush()?;
    }
    Ok(())
}
