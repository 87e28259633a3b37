//! The matrix of video that names none.

use crate::pixels::frame::ColorMatrix;

/// As players choose it: BT.709 for HD, and BT.601 for SD, whichever way up the picture is.
pub fn untagged_matrix(width: usize, height: usize) -> ColorMatrix {
    if width.max(height) >= 1280 || width.min(height) > 576 { ColorMatrix::Bt709 } else { ColorMatrix::Bt601 }
}
