//! The Rust side of `benches/python.py`: `time_calls MODEL QUERY REFERENCE`.
//!
//! For each line of its input, it assesses the query once on one thread, and prints the seconds taken and the score.

use std::time::Instant;

use priqa::io::Image;
use priqa::{Engine, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, query, reference] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: time_calls MODEL QUERY REFERENCE".into());
    };
    let mut scorer = Engine::builder().threads(1).build(&Model::open(model)?)?.scorer();
    let (query, references) = (Image::open(query)?, scorer.prepare([Image::open(reference)?.frame()])?);
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        let score = scorer.assess(query.frame(), &references)?.score();
        println!("{} {score}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
