//! The method that was fastest on this device for each kind of layer, kept between launches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::base::cache::Cache;
use crate::compute::kernel::{Method, Target};
use crate::math::conv::{Conv, Geometry};
use crate::math::tensor::Precision;

/// All that decides which method is fastest. Weights and activation do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LayerKind {
    geometry: Geometry,
    filters: usize,
    groups: usize,
    precision: Precision,
    pub may_use_matrices: bool,
}

impl LayerKind {
    pub fn new(conv: &Conv, precision: Precision, target: &Target) -> Self {
        // In f32, matrix units make a sum again if it is slight, and on a flat or black area only
        // a bias keeps it from that. A layer with none could take many times as long there.
        let is_steady = precision == Precision::F16 || !conv.bias().values().contains(&0.0);
        Self {
            geometry: *conv.geometry(),
            filters: conv.output().c,
            groups: conv.groups(),
            precision,
            may_use_matrices: target.matrices.is_some() && is_steady,
        }
    }
}

pub struct Winners {
    cache: Arc<Cache>,
    /// What the cache has been asked for.
    known: Mutex<HashMap<LayerKind, Option<Method>>>,
}

impl Winners {
    pub(super) fn new(cache: Arc<Cache>) -> Self {
        Self { cache, known: Mutex::default() }
    }

    pub fn get(&self, kind: LayerKind) -> Option<Method> {
        let read = || String::from_utf8(self.cache.get(kind)?).ok()?.parse().ok();
        *self.known.lock().unwrap().entry(kind).or_insert_with(read)
    }

    pub fn keep(&self, kind: LayerKind, winner: Method) {
        self.known.lock().unwrap().insert(kind, Some(winner));
        self.set_for_next_launch(kind, Some(winner));
    }

    pub fn set_for_next_launch(&self, kind: LayerKind, winner: Option<Method>) {
        match winner {
            Some(winner) => self.cache.put(kind, winner.to_string().as_bytes()),
            None => self.cache.remove(kind),
        }
    }
}
