//! Tensors of any type and rank as `.npy` files.

use std::path::Path;

use half::f16;

use super::npy::{self, Element, MAGIC};
use crate::error::{Error, ErrorKind, Result};
use crate::files::write_whole;
use crate::runtime::onnx::Tensor;

const MAX_BYTES: u64 = 4 << 30;

/// Reads a `.npy` file of booleans, integers or floats, of up to 4 GiB.
pub fn read_tensor(path: impl AsRef<Path>) -> Result<Tensor> {
    let npy::Array { shape, element, bytes } = npy::read(path.as_ref(), MAX_BYTES)?;
    macro_rules! decode {
        ($from_bytes:expr) => {
            Tensor::new(&shape, &bytes.as_chunks().0.iter().copied().map($from_bytes).collect::<Vec<_>>())
        };
    }
    let tensor = match element {
        Element::Bool => decode!(|[byte]: [u8; 1]| byte != 0),
        Element::U8 => decode!(u8::from_le_bytes),
        Element::U16 => decode!(u16::from_le_bytes),
        Element::U32 => decode!(u32::from_le_bytes),
        Element::U64 => decode!(u64::from_le_bytes),
        Element::I8 => decode!(i8::from_le_bytes),
        Element::I16 => decode!(i16::from_le_bytes),
        Element::I32 => decode!(i32::from_le_bytes),
        Element::I64 => decode!(i64::from_le_bytes),
        Element::F16 => decode!(f16::from_le_bytes),
        Element::F32 => decode!(f32::from_le_bytes),
        Element::F64 => decode!(f64::from_le_bytes),
    };
    tensor.map_err(|error| error.in_file(path.as_ref()))
}

/// Writes a tensor of booleans, integers or floats as a `.npy` file.
pub fn write_tensor(path: impl AsRef<Path>, tensor: &Tensor) -> Result<()> {
    let element = tensor.0.datum_type();
    let kind = match element {
        _ if element.is_float() => 'f',
        _ if element.is_signed() => 'i',
        _ if element.is_unsigned() => 'u',
        _ if tensor.values::<bool>().is_some() => 'b',
        _ => {
            let error = Error::new(ErrorKind::Output, format_args!("{tensor} cannot be stored as .npy"));
            return Err(error.in_file(path.as_ref()));
        }
    };
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let shape = match tensor.shape() {
        [side] => format!("{side},"),
        sides => format!("{sides:?}").replace(['[', ']'], ""),
    };
    let header =
        format!("{{'descr': '{order}{kind}{}', 'fortran_order': False, 'shape': ({shape}), }}", element.size_of());
    // Version 1.0 has ten bytes before its header, and starts the values at a multiple of 64.
    let len = (10 + header.len() + 1).next_multiple_of(64) - 10;
    write_whole(path, |writer| {
        writer.write_all(&[MAGIC, &[1, 0], &(len as u16).to_le_bytes()].concat())?;
        writeln!(writer, "{header:0$}", len - 1)?;
        writer.write_all(tensor.0.as_bytes())
    })
}
