//! Scores a query against a reference and writes a heat map.
//!
//! cargo run --release --example score_pair -- examples/query.png examples/reference.png heatmap.png

use priqa::io::{Image, write_heatmap};
use priqa::{Engine, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [query, reference, heatmap] = &arguments[..] else {
        return Err("usage: score_pair QUERY REFERENCE HEATMAP".into());
    };

    let engine = Engine::builder().build(&Model::fetch(|_, _| {})?)?;
    let mut scorer = engine.scorer();
    // Prepared once, references serve any number of queries.
    let photo = Image::open(reference)?;
    let references = scorer.prepare_masked(photo.frame(), None, photo.hidden().as_ref())?;

    let query = Image::open(query)?;
    let assessment = scorer.assess(query.frame(), &references)?;
    println!("{:?}: score {:.3}, overlap {:.2}", assessment.status(), assessment.score(), assessment.overlap());
    Ok(write_heatmap(heatmap, &assessment, query.frame())?)
}
