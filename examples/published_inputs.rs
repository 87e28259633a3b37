//! Writes the published network's 15 inputs for another runtime, each as raw little-endian `f32`.
//!
//! cargo run --release --example published_inputs -- SIZE QUERY REFERENCE MAP MASK FOLDER

use std::path::Path;

use priqa::io::{Image, write_whole};
use priqa::preprocess::{Layout, Preprocessor, Sample};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [size, query, reference, map, mask, folder] = &arguments[..] else {
        return Err("usage: published_inputs SIZE QUERY REFERENCE MAP MASK FOLDER".into());
    };
    let images = [Image::open(query)?, Image::open(reference)?, Image::open_gray(map)?, Image::open_gray(mask)?];
    let [query, reference, map, mask] = images.each_ref().map(Image::frame);

    let mut preprocessor = Preprocessor::new(size.parse()?, Layout::ChannelsFirst)?;
    let mut inputs = preprocessor.inputs::<f32>(1)?;
    // This call can be repeated for any number of samples, and never allocates.
    preprocessor.fill(&[Sample::new(query, reference, map, mask)], &mut inputs)?;

    for input in inputs.iter() {
        println!("{} {:?}", input.name, input.shape);
        let bytes: Vec<u8> = input.values.iter().flat_map(|value| value.to_le_bytes()).collect();
        write_whole(Path::new(folder).join(input.name), |file| file.write_all(&bytes))?;
    }
    Ok(())
}
