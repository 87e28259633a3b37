//! Named tensors, read from and written to the safetensors format.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use half::{bf16, f16};
use priqa_kernels::parallel::for_each_chunk;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tract_core::internal::*;
use tract_linalg::multithread::current_executor_threads;

use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::runtime::ops::{self, packed_matrix};

const MAX_HEADER: u64 = 16 << 20;
const MAX_FILE: u64 = 2 << 30;

/// Tensors of `f32` or `i8`. Clones share their values.
#[derive(Clone, Default)]
pub struct Weights {
    tensors: BTreeMap<String, Arc<Tensor>>,
    /// The CRC-32 of each packed matrix before it was packed, since its layout depends on the CPU.
    matrix_sums: BTreeMap<String, u32>,
}

impl Weights {
    /// Reads a file of `len` bytes a tensor at a time, so that it is never held twice. `f16` and
    /// `bf16` become `f32`, and `i8` matrices are packed for the kernels; tensors of other types than ours are skipped.
    pub fn read(reader: &mut impl Read, len: u64) -> Result<Weights> {
        let header = read_header(reader, len)?;
        let mut tensors: Vec<_> = header.tensors().into_iter().collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        // Touching fresh memory takes longer than reading into it, so all threads do that first.
        let mut blanks: Vec<_> = tensors.iter().map(|_| Ok(None)).collect();
        for_each_chunk(&mut blanks, 1, current_executor_threads(), |index, slot| slot[0] = blank(tensors[index].1));
        let (mut weights, mut unpacked) = (Weights::default(), vec![]);
        for ((name, info), blank) in tensors.into_iter().zip(blanks) {
            let mut bytes = reader.take((info.data_offsets.1 - info.data_offsets.0) as u64);
            match blank.or_kind(ErrorKind::Model)? {
                None if is_integer_matrix(info) => {
                    unpacked.resize(info.shape[0] * info.shape[1], 0);
                    bytes.read_exact(bytemuck::cast_slice_mut(&mut unpacked)).or_kind(ErrorKind::Model)?;
                    weights.insert_matrix(&name, &unpacked, info.shape[1]);
                }
                Some(blank) => {
                    weights.tensors.extend([(name, fill(blank, &mut bytes, info.dtype).or_kind(ErrorKind::Model)?)])
                }
                None => drop(io::copy(&mut bytes, &mut io::sink()).or_kind(ErrorKind::Model)?),
            }
        }
        Ok(weights)
    }

    /// Writes the same bytes for the same tensors.
    pub fn write(&self, writer: &mut dyn Write) -> io::Result<()> {
        let unpacked =
            Vec::from_iter(self.tensors.values().map(|tensor| Some(packed_matrix::packed(tensor)?.unpack())));
        let views = self.tensors.iter().zip(&unpacked).map(|((name, tensor), unpacked)| {
            let bytes = unpacked.as_deref().map_or_else(|| tensor.as_bytes(), bytemuck::cast_slice);
            let dtype = if tensor.datum_type() == DatumType::I8 { Dtype::I8 } else { Dtype::F32 };
            Ok((name, safetensors::tensor::TensorView::new(dtype, tensor.shape().to_vec(), bytes)?))
        });
        let bytes = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None));
        writer.write_all(&bytes.map_err(io::Error::other)?)
    }

    pub fn insert<T: Datum + Copy>(&mut self, name: &str, shape: &[usize], values: &[T]) -> Result<()> {
        self.tensors.insert(name.into(), Arc::new(Tensor::from_shape(shape, values).or_kind(ErrorKind::Model)?));
        Ok(())
    }

    /// Packs `[output][input]` weights for the kernels, which must take that many inputs.
    pub fn insert_matrix(&mut self, name: &str, values: &[i8], inputs: usize) {
        self.tensors.insert(name.into(), Arc::new(packed_matrix::pack(values, inputs)));
        self.matrix_sums.insert(name.into(), crc32fast::hash(bytemuck::cast_slice(values)));
    }

    /// Of the values of all tensors.
    pub fn checksum(&self) -> u32 {
        let mut all = crc32fast::Hasher::new();
        for (name, tensor) in &self.tensors {
            match self.matrix_sums.get(name) {
                Some(sum) => all.update(&sum.to_be_bytes()),
                None => all.update(tensor.as_bytes()),
            }
        }
        all.finalize()
    }

    /// Whether there is a tensor `name` of type `T`.
    pub fn has<T: Datum>(&self, name: &str) -> bool {
        self.tensors.get(name).is_some_and(|tensor| tensor.datum_type() == T::datum_type())
    }

    /// Moves the tensors `parts` out of `source`, joined along their first axis. A lone one is not copied.
    pub fn insert_from(&mut self, name: &str, source: &mut Weights, parts: &[String]) -> Result<()> {
        let mut tensors = parts.iter().map(|part| source.tensor(part).cloned()).collect::<Result<Vec<_>>>()?;
        parts.iter().for_each(|part| source.remove(part));
        let joined = match tensors.len() {
            1 => tensors.remove(0),
            _ => Arc::new(Tensor::stack_tensors(0, &tensors).or_kind(ErrorKind::Model)?),
        };
        self.tensors.insert(name.into(), joined);
        Ok(())
    }

    /// Adds the tensors of `other`, which replace any of the same names.
    pub fn append(&mut self, other: Weights) {
        self.tensors.extend(other.tensors);
        self.matrix_sums.extend(other.matrix_sums);
    }

    /// Multiplies each row of the `f32` tensor `name` by its factor.
    pub fn scale_rows(&mut self, name: &str, factors: &[f32]) -> Result<()> {
        let row_len = self.values::<f32>(name)?.len() / factors.len();
        let tensor = Arc::make_mut(self.tensors.get_mut(name).expect("it was just read"));
        for (row, factor) in bytemuck::cast_slice_mut::<_, f32>(tensor.as_bytes_mut()).chunks_mut(row_len).zip(factors)
        {
            row.iter_mut().for_each(|value| *value *= factor);
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str) {
        self.tensors.remove(name);
    }

    fn tensor(&self, name: &str) -> Result<&Arc<Tensor>> {
        match self.tensors.get(name) {
            Some(tensor) => Ok(tensor),
            None => fail!(Model, "the tensor {name} is missing, or is not f32, f16 or bf16"),
        }
    }

    /// The values of the tensor `name`, which must be of type `T`.
    pub fn values<T: Datum>(&self, name: &str) -> Result<&[T]> {
        ops::values(self.tensor(name)?).with_context(|| format!("the tensor {name}")).or_kind(ErrorKind::Model)
    }

    pub(super) fn checked(&self, name: &str, shape: &[usize]) -> Result<&Arc<Tensor>> {
        let tensor = self.tensor(name)?;
        if tensor.shape() != shape {
            fail!(Model, "the tensor {name} has the shape {:?}, not {shape:?}", tensor.shape());
        }
        check_finite(name, tensor)?;
        Ok(tensor)
    }
}

/// Refuses a file of weights that is too large to be one of ours.
pub fn check_len(len: u64) -> Result<()> {
    if len > MAX_FILE {
        fail!(Model, "it has {len} bytes; the limit is {} GiB", MAX_FILE >> 30);
    }
    Ok(())
}

fn read_header(reader: &mut impl Read, len: u64) -> Result<Metadata> {
    check_len(len)?;
    let mut prefix = [0; 8];
    if len < 8 || reader.read_exact(&mut prefix).is_err() || u64::from_le_bytes(prefix) > MAX_HEADER {
        fail!(Model, "it is not a safetensors file");
    }
    let header_len = u64::from_le_bytes(prefix);
    if header_len > len - 8 {
        fail!(Model, "it is cut short, inside its header");
    }
    let mut header = vec![0; header_len as usize];
    reader.read_exact(&mut header).or_kind(ErrorKind::Model)?;
    let header: Metadata =
        serde_json::from_slice(&header).context("its header is damaged").or_kind(ErrorKind::Model)?;
    let (found, expected) = (len - 8 - header_len, header.data_len() as u64);
    if found != expected {
        let fault = if found < expected { "cut short" } else { "too long" };
        fail!(Model, "it is {fault}: its header lists {expected} bytes of tensors, and {found} follow");
    }
    Ok(header)
}

fn is_integer_matrix(info: &TensorInfo) -> bool {
    // Padding to a whole tile would multiply the size of a narrower one.
    const LEAST_OUTPUTS: usize = 64;
    info.dtype == Dtype::I8
        && matches!(info.shape[..], [outputs, inputs] if outputs >= LEAST_OUTPUTS && packed_matrix::can_pack(inputs))
}

/// Room for a tensor that we keep as it is.
fn blank(info: &TensorInfo) -> TractResult<Option<Tensor>> {
    let datum_type = match info.dtype {
        _ if info.shape.contains(&0) || is_integer_matrix(info) => return Ok(None),
        Dtype::F32 | Dtype::F16 | Dtype::BF16 => DatumType::F32,
        Dtype::I8 => DatumType::I8,
        _ => return Ok(None),
    };
    Tensor::zero_dt(datum_type, &info.shape).map(Some)
}

fn fill(mut tensor: Tensor, bytes: &mut impl Read, dtype: Dtype) -> io::Result<Arc<Tensor>> {
    if let Dtype::F16 | Dtype::BF16 = dtype {
        let mut narrow = vec![0u16; tensor.len()];
        bytes.read_exact(bytemuck::cast_slice_mut(&mut narrow))?;
        for (wide, bits) in bytemuck::cast_slice_mut::<_, f32>(tensor.as_bytes_mut()).iter_mut().zip(narrow) {
            *wide = if dtype == Dtype::F16 { f16::from_bits(bits).to_f32() } else { bf16::from_bits(bits).to_f32() };
        }
    } else {
        bytes.read_exact(tensor.as_bytes_mut())?;
    }
    Ok(Arc::new(tensor))
}

/// Refuses floats that are not finite.
pub(super) fn check_finite(name: &str, tensor: &Tensor) -> Result<()> {
    // Without an early exit the loop vectorises.
    let has_bad = |values: &[f32]| values.iter().fold(false, |bad, value| bad | !value.is_finite());
    if tensor.datum_type() == DatumType::F32 && ops::values(tensor).is_ok_and(has_bad) {
        fail!(Model, "the tensor {name} holds a value that is not finite");
    }
    Ok(())
}

/// Passes on what it reads, and shows it to `inspect`: a checksum in the same pass as the load.
pub struct Inspect<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(&[u8])> Read for Inspect<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        (self.1)(&buffer[..len]);
        Ok(len)
    }
}
