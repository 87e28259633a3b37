//! Names the path that tract chose for a convolution.

use tract_core::internal::*;
use tract_core::ops::cnn::conv::Im2Col;

/// tract's names of its Im2Col loops, and ours.
const PATCHERS: [(&str, &str); 5] = [
    ("Valid1d", "1-D"),
    ("Padded1d", "padded 1-D"),
    ("Valid2d", "unpadded 2-D"),
    ("Padded2d", "padded 2-D"),
    ("Generic", "general"),
];

/// How `node` gathers a convolution's input, if that is its job.
pub fn path_of(node: &TypedNode) -> Option<String> {
    if let Some(im2col) = node.op_as::<Im2Col>() {
        // The choice is a private field, which only `Debug` shows.
        let fields = format!("{im2col:?}");
        let patcher = PATCHERS.iter().find(|(name, _)| fields.contains(&format!("patcher: {name}")));
        let grouped = if im2col.group > 1 { ", grouped" } else { "" };
        return Some(format!("im2col {}{grouped}", patcher.map_or("chosen at each run", |(_, path)| path)));
    }
    match &*node.op.name() {
        "LazyIm2col" => Some("im2col lazy".into()),
        "DirectSpatialConv" | "BlockedConv" => Some("direct".into()),
        "DepthWiseConv" => Some("depthwise".into()),
        _ => None,
    }
}
