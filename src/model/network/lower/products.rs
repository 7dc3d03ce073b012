//! Products of any two operands, and the convolutions that are made of them.

use super::arithmetic::broadcast;
use super::{Lowered, Lowering, Value, check_computable, invalid};
use crate::math::conv::{ConvError, Geometry};
use crate::math::op::{GlueKind, MatMul, Op};
use crate::math::tensor::{ChannelOrder, Shape, TensorType};

impl Lowering {
    /// NumPy's `matmul`.
    pub(super) fn product(&mut self, a: &Value, b: &Value) -> Lowered {
        let misfit = || invalid(format!("{:?} and {:?} cannot be multiplied", a.dims(), b.dims()));
        check_computable(a.dims())?;
        check_computable(b.dims())?;
        // A vector is one row on the left, and one column on the right.
        let (a_batch, rows, depth) = match *a.dims() {
            [] => return Err(misfit()),
            [depth] => (&[][..], None, depth),
            [ref batch @ .., rows, depth] => (batch, Some(rows), depth),
        };
        let (b_batch, columns) = match *b.dims() {
            [len] if len == depth => (&[][..], None),
            [ref batch @ .., len, columns] if len == depth => (batch, Some(columns)),
            _ => return Err(misfit()),
        };
        let right = if columns.is_some() { b.clone() } else { self.reshape(b, vec![depth, 1])? };
        let batch = broadcast([a_batch, b_batch].into_iter())?;

        // With two axes of batch or more, each matrix is a map.
        let matrix = [rows.unwrap_or(1), columns.unwrap_or(1)];
        let dims = [&vec![1; 2_usize.saturating_sub(batch.len())], &batch[..], &matrix].concat();
        check_computable(&dims)?;
        let ty = TensorType::new(a.ty().number, dims, ChannelOrder::First);
        let (terms, inputs) = self.terms(&[a, &right], &ty)?;
        let terms = terms.try_into().expect("there are two");
        let product = self.apply(GlueKind::MatMul(MatMul { terms }), &inputs, ty)?;
        self.reshape(&product, batch.into_iter().chain(rows).chain(columns).collect())
    }

    /// A convolution whose weights, (O, C/groups, …), are computed: each group's filters times its
    /// patches. The result has the axes (N, O, H, W).
    pub(super) fn computed_conv(
        &mut self,
        x: &Value,
        weights: &Value,
        geometry: Geometry,
        groups: usize,
    ) -> Lowered {
        let filters = weights.ty().with_order(ChannelOrder::First).shape();
        ConvError::check_channels(filters, groups, geometry.input().c)?;
        let Shape { n, h, w, .. } = geometry.patches();
        let depth = filters.c * geometry.tap_count();
        let patches = self.slide(Op::Patches(geometry), x)?;
        let patches = self.reshape(&patches, vec![n, groups, depth, h * w])?;
        let weights = self.reshape(weights, vec![groups, filters.n / groups, depth])?;
        let sums = self.product(&weights, &patches)?;
        self.convert(
            &sums,
            &sums.ty().with_dims(vec![n, filters.n, h, w]).with_order(ChannelOrder::First),
        )
    }
}
