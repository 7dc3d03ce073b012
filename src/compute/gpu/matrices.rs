//! Finds the matrix units that the tuned convolution can use.

use wgpu::{CooperativeScalarType, Features};

use crate::compute::kernel::Matrices;

const NEEDED: Features = Features::EXPERIMENTAL_COOPERATIVE_MATRIX
    .union(Features::SHADER_F16)
    .union(Features::SUBGROUP)
    .union(Features::SUBGROUP_BARRIER);

/// What to ask for: nothing, unless the adapter has units that we can use.
pub fn features(adapter: &wgpu::Adapter) -> Features {
    of(adapter, adapter.features()).map_or(Features::empty(), |_| NEEDED)
}

/// wgpu cannot choose a subgroup's size, so a device that has several is left out.
pub fn of(adapter: &wgpu::Adapter, features: Features) -> Option<Matrices> {
    let info = adapter.get_info();
    let (side, lanes) = match [info.subgroup_min_size, info.subgroup_max_size] {
        [32, 32] => (16, 32),
        [8, 8] => (8, 8),
        _ => return None,
    };
    let is_offered = adapter.cooperative_matrix_properties().iter().any(|offer| {
        [offer.m_size, offer.n_size, offer.k_size] == [side as u32; 3]
            && offer.ab_type == CooperativeScalarType::F16
            && offer.cr_type == CooperativeScalarType::F32
    });
    (is_offered && features.contains(NEEDED)).then_some(Matrices { side, lanes })
}
