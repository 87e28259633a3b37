//! The arrays that go into and come out of a graph.

use std::fmt;
use std::sync::Arc;

use tract_core::internal::{self as tract, DatumType, IntoArcTensor, TValue};

use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::runtime::ops;

mod sealed {
    use crate::error::Result;
    use crate::runtime::onnx::tensor::Tensor;

    /// Functions rather than tract's own trait, whose items a bound on `Element` would expose.
    pub trait Element: Copy {
        fn tensor(shape: &[usize], values: &[Self]) -> Result<Tensor>;
        fn values(tensor: &Tensor) -> Option<&[Self]>;
    }
}

/// A type of a [`Tensor`]'s values: `bool`, integers of 8 to 64 bits, [`half::f16`], `f32` and `f64`.
pub trait Element: sealed::Element {}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl sealed::Element for $type {
            fn tensor(shape: &[usize], values: &[Self]) -> Result<Tensor> {
                Ok(Tensor(tract::Tensor::from_shape(shape, values).or_kind(ErrorKind::Usage)?.into()))
            }

            fn values(tensor: &Tensor) -> Option<&[Self]> {
                ops::values(&tensor.0).ok()
            }
        }
        impl Element for $type {}
    )*};
}
elements!(bool, u8, u16, u32, u64, i8, i16, i32, i64, half::f16, f32, f64);

/// An array of any rank, its last axis varying fastest. Clones share their values.
/// It displays as its type and shape, such as `float32 [1, 3]`.
#[derive(Clone)]
pub struct Tensor(pub(crate) Arc<tract::Tensor>);

impl Tensor {
    /// Copies `values`, which must fill `shape`.
    pub fn new<T: Element>(shape: &[usize], values: &[T]) -> Result<Tensor> {
        if shape.iter().try_fold(1usize, |len, &side| len.checked_mul(side)) != Some(values.len()) {
            fail!(Usage, "{} values do not make the shape {shape:?}", values.len());
        }
        T::tensor(shape, values)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The values, if they are of type `T`.
    pub fn values<T: Element>(&self) -> Option<&[T]> {
        T::values(self)
    }

    /// tract keeps lengths as expressions, and quantised integers as types of their own.
    pub(super) fn from_output(output: TValue) -> Result<Tensor> {
        let plain = match output.datum_type() {
            DatumType::TDim => DatumType::I64,
            other if other.is_quantized() => other.unquantized(),
            _ => return Ok(Tensor(output.into_arc_tensor())),
        };
        Ok(Tensor(output.cast_to_dt(plain).or_kind(ErrorKind::Graph)?.into_owned().into()))
    }
}

/// NumPy's name of a type.
pub(super) fn type_name(element: DatumType) -> String {
    let bits = 8 * element.size_of();
    match element {
        _ if element.is_float() => format!("float{bits}"),
        _ if element.is_signed() => format!("int{bits}"),
        _ if element.is_unsigned() => format!("uint{bits}"),
        _ => format!("{element:?}").to_lowercase(),
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:?}", type_name(self.0.datum_type()), self.shape())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tensor({self})")
    }
}
