use std::str::FromStr;
use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::weights::as_text;
use crate::math::tensor::{Shape, Tensor};
use crate::source::parse_matrix;

const MOST: usize = 1 << 16;

/// An input or filters that somebody has written out. A file may have them as they would be typed
/// or pasted, or as an array, or as a scene has custom weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers(pub Arc<Tensor>);

impl Numbers {
    pub fn new(tensor: Tensor) -> Result<Self, String> {
        match tensor.values() {
            values if !(1..=MOST).contains(&values.len()) => {
                Err(format!("a lesson takes from 1 to {MOST} numbers, and not {}", values.len()))
            }
            values if values.iter().any(|value| !value.is_finite()) => {
                Err("every number must be finite".into())
            }
            _ => Ok(Self(tensor.into())),
        }
    }

    pub fn one(value: f32) -> Self {
        Self(Tensor::filled(Shape::new(1, 1, 1, 1), value).into())
    }
}

impl FromStr for Numbers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let array = parse_matrix(text).map_err(|error| error.to_string())?;
        let padding = [1; 4].get(array.dims.len()..).ok_or("there may be at most four axes")?;
        let dims = [padding, &array.dims].concat();
        Self::new(Tensor::new(Shape::new(dims[0], dims[1], dims[2], dims[3]), array.into_floats()))
    }
}

impl Serialize for Numbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        as_text::serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let read = |text: &str| text.parse().map_err(|error| format!("in these numbers, {error}"));
        let numbers = match toml::Value::deserialize(from)? {
            toml::Value::String(text) => read(&text),
            table @ toml::Value::Table(_) => {
                as_text::deserialize(table).map(Self).map_err(|error| error.message().into())
            }
            array => read(&array.to_string()),
        };
        numbers.map_err(D::Error::custom)
    }
}
