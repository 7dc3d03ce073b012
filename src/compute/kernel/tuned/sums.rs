use serde_json::Value;

use crate::compute::kernel::Binding;
use crate::math::layout::Layout;

/// The pass that makes a convolution's sums.
pub(super) struct Sums {
    pub template: &'static str,
    pub values: Value,
    pub weights: Layout,
    /// Filters, pixels and parts of the sum.
    pub workgroups: [usize; 3],
    pub uniform: Option<Binding>,
}
