//! `--roi`

use clap::Args;

#[derive(Args, Clone)]
pub struct RoiOptions {
    /// Also score this box, in pixels from the top left corner; may be repeated
    #[arg(long, value_name = "X,Y,W,H", value_parser = roi)]
    pub roi: Vec<[usize; 4]>,
}

fn roi(text: &str) -> Result<[usize; 4], &'static str> {
    let numbers: Option<Vec<usize>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    let roi = numbers.and_then(|numbers| <[usize; 4]>::try_from(numbers).ok()).filter(|&[_, _, w, h]| w > 0 && h > 0);
    roi.ok_or("expected four whole numbers with a width and a height above 0, such as 40,0,320,200")
}
