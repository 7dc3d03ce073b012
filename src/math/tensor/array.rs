use std::borrow::Cow;
use std::sync::Arc;

use super::{ChannelOrder, Number, Shape, Tensor, TensorType, count_of};

/// Values in C order, at any rank, as a file or a model holds them. Clones are cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub dims: Vec<usize>,
    /// The type that it was given, whatever type holds its values here.
    number: Number,
    values: Values,
}

#[derive(Clone, Debug, PartialEq)]
enum Values {
    Real(Arc<Tensor>),
    /// Integers and booleans: mostly sizes, which f32 would round.
    Whole(Arc<[i64]>),
}

impl Array {
    /// # Panics
    /// If `values` does not fill `dims` exactly.
    pub fn real(dims: Vec<usize>, values: Vec<f32>) -> Self {
        let shape = TensorType::new(Number::F32, dims.clone(), ChannelOrder::First).shape();
        let values = Values::Real(Arc::new(Tensor::new(shape, values)));
        Self { dims, number: Number::F32, values }
    }

    /// # Panics
    /// If `values` does not fill `dims` exactly.
    pub fn integers(dims: Vec<usize>, values: Vec<i64>) -> Self {
        assert_eq!(values.len(), count_of(&dims));
        Self { dims, number: Number::I64, values: Values::Whole(values.into()) }
    }

    pub fn scalar(value: f32) -> Self {
        Self::real(Vec::new(), vec![value])
    }

    /// Whole numbers are cut towards zero.
    pub fn from_fn(dims: Vec<usize>, number: Number, value: impl Fn(usize) -> f64) -> Self {
        let values = (0..count_of(&dims)).map(value);
        let constant = match number.is_real() {
            true => Self::real(dims, values.map(|value| value as f32).collect()),
            false => Self::integers(dims, values.map(|value| value as i64).collect()),
        };
        Self { number, ..constant }
    }

    /// The same values as another type. Floats are not rounded, since the engine has one precision.
    pub fn cast(&self, number: Number) -> Self {
        match number {
            Number::Bool => {
                Self::from_fn(self.dims.clone(), number, |i| (self.get(i) != 0.0).into())
            }
            _ if number.is_real() == self.number.is_real() => Self { number, ..self.clone() },
            _ => Self::from_fn(self.dims.clone(), number, |i| self.get(i)),
        }
    }

    pub fn number(&self) -> Number {
        self.number
    }

    pub fn ty(&self) -> TensorType {
        TensorType::new(self.number, self.dims.clone(), ChannelOrder::First)
    }

    pub fn count(&self) -> usize {
        count_of(&self.dims)
    }

    pub fn is_integer(&self) -> bool {
        !self.number.is_real()
    }

    /// By its place in C order.
    pub fn get(&self, place: usize) -> f64 {
        match &self.values {
            Values::Real(tensor) => tensor.values()[place].into(),
            Values::Whole(values) => values[place] as f64,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        (0..self.count()).map(|place| self.get(place))
    }

    pub fn floats(&self) -> Cow<'_, [f32]> {
        match &self.values {
            Values::Real(tensor) => tensor.values().into(),
            Values::Whole(values) => values.iter().map(|&value| value as f32).collect(),
        }
    }

    /// With no copy, unless the array has other clones.
    pub fn into_floats(self) -> Vec<f32> {
        match self.values {
            Values::Real(tensor) => Arc::unwrap_or_clone(tensor).into_values(),
            Values::Whole(_) => self.floats().into_owned(),
        }
    }

    /// The same values under other axes.
    pub fn reshaped(&self, dims: Vec<usize>) -> Self {
        assert_eq!(count_of(&dims), self.count());
        Self { dims, number: self.number, values: self.values.clone() }
    }

    /// As a tensor of type `ty` is stored.
    pub fn maps(&self, ty: &TensorType) -> Arc<Tensor> {
        match ty.order() {
            ChannelOrder::First => self.tensor(ty.shape()),
            ChannelOrder::Last => {
                Arc::new(Tensor::from_fn(ty.shape(), |at| self.get(ty.place(at)) as f32))
            }
        }
    }

    /// The same values in the same order.
    pub fn tensor(&self, shape: Shape) -> Arc<Tensor> {
        match &self.values {
            Values::Real(tensor) if tensor.shape() == shape => tensor.clone(),
            _ => Arc::new(Tensor::new(shape, self.floats().into_owned())),
        }
    }

    /// From little-endian bytes, if they fill `dims` exactly and models may use that type.
    pub fn decode(number: Number, dims: Vec<usize>, bytes: &[u8]) -> Option<Self> {
        fn each<const N: usize, T>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> Vec<T> {
            bytes.as_chunks().0.iter().map(|&number| read(number)).collect()
        }
        if count_of(&dims).checked_mul(number.bytes())? != bytes.len() {
            return None;
        }
        let constant = match number {
            Number::F16 | Number::Bf16 | Number::F32 | Number::F64 => {
                let mut values = vec![0.0; count_of(&dims)];
                number.decode(bytes, &mut values);
                Self::real(dims, values)
            }
            Number::Bool | Number::U8 => {
                Self::integers(dims, each(bytes, |b| u8::from_le_bytes(b).into()))
            }
            Number::I8 => Self::integers(dims, each(bytes, |b| i8::from_le_bytes(b).into())),
            Number::U16 => Self::integers(dims, each(bytes, |b| u16::from_le_bytes(b).into())),
            Number::I16 => Self::integers(dims, each(bytes, |b| i16::from_le_bytes(b).into())),
            Number::I32 => Self::integers(dims, each(bytes, |b| i32::from_le_bytes(b).into())),
            Number::I64 => Self::integers(dims, each(bytes, i64::from_le_bytes)),
            Number::U32 | Number::U64 | Number::X87 => return None,
        };
        Some(Self { number, ..constant })
    }
}
