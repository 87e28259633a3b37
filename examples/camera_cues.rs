//! Makes the inputs of the cameras' classifier, for `models/training/watching`. Stdin holds triples of 224x224 luma: a
//! frame and two references. Stdout gets the cues of each, as native `f32`.

use std::io::{self, Read, Write};

fn main() -> io::Result<()> {
    let (mut lumas, mut out) = (vec![[0; 224 * 224]; 3], io::BufWriter::new(io::stdout()));
    while io::stdin().read_exact(lumas.as_flattened_mut()).is_ok() {
        let cues = priqa::camera_cues([&lumas[0], &lumas[1], &lumas[2]], [640, 400]);
        cues.into_iter().try_for_each(|cue| out.write_all(&cue.to_ne_bytes()))?;
    }
    out.flush()
}
