//! Gemm, MatMul and batch normalisation. With constant weights they are 1×1 convolutions, which
//! are tuned, fused and editable.

use super::{Call, Lowered, Lowering, Refusal, Value, check_computable, invalid};
use crate::compute::graph::NodeId;
use crate::math::conv::{Conv, Geometry};
use crate::math::op::{Function, Op};
use crate::math::tensor::{Array, ChannelOrder, Number, Shape, Tensor, TensorType, count_of};

/// A larger matrix, such as VGG's, is past some GPUs' limit on a buffer, and goes in pieces.
const MOST_WEIGHTS: usize = 1 << 24;

impl Lowering {
    pub(super) fn linear(&mut self, call: &Call) -> Lowered {
        match call.step.operator.as_str() {
            "BatchNormalization" => self.batch_norm(call),
            "Gemm" => self.gemm(call),
            "MatMul" => self.matrix_product(&call.input(0)?, &call.input(1)?, Some(call)),
            _ => Err(Refusal::Operator),
        }
    }

    fn batch_norm(&mut self, call: &Call) -> Lowered {
        call.allow(&["momentum"]);
        call.require("spatial", 1)?;
        if call.flag("training_mode")? {
            return self.norm_by_own_statistics(call);
        }
        if call.step.outputs.iter().skip(1).any(|output| !output.is_empty()) {
            return Err(Refusal::Unsupported("training".into()));
        }
        let (x, epsilon) = (call.input(0)?, f64::from(call.real("epsilon", 1e-5)?));
        let dims = match *x.dims() {
            [n] => vec![n, 1],
            [n, c, ref rest @ ..] if rest.len() > 2 => vec![n, c, count_of(rest)],
            _ => x.dims().into(),
        };
        let channels = dims.get(1).copied().unwrap_or(0);
        let statistics = (1..5).map(|i| call.constant(i)).collect::<Result<Vec<_>, _>>()?;
        if statistics.iter().any(|statistic| statistic.count() != channels || channels == 0) {
            return Err(invalid(format!("its statistics do not fit an input of {:?}", x.dims())));
        }
        let [gain, offset, mean, variance] = [0, 1, 2, 3].map(|i| &statistics[i]);
        let scale = |c| gain.get(c) / (variance.get(c) + epsilon).sqrt();
        let shift = (0..channels).map(|c| (offset.get(c) - mean.get(c) * scale(c)) as f32);
        let weights = Array::from_fn(vec![channels, 1], Number::F32, scale);
        let maps = self.convert(&x, &TensorType::new(x.ty().number, dims, ChannelOrder::First))?;
        let normalised = self.pointwise(&maps, &weights, Some(shift.collect()), channels, None)?;
        self.reshape(&normalised, x.dims().into())
    }

    /// A batch norm in training, which is how timm standardises weights.
    fn norm_by_own_statistics(&mut self, call: &Call) -> Lowered {
        let x = call.input(0)?;
        let &[_, channels, ref rest @ ..] = x.dims() else {
            return Err(invalid("it needs channels"));
        };
        // The running statistics count only for the further outputs, which are not supported.
        call.optional(3);
        call.optional(4);
        let per_channel = [vec![channels], vec![1; rest.len()]].concat();
        let gain = self.reshape(&call.input(1)?, per_channel.clone())?;
        let offset = self.reshape(&call.input(2)?, per_channel)?;
        let over: Vec<_> = (0..x.rank()).filter(|&axis| axis != 1).collect();
        self.standardise(call, &x, &over, &gain, &offset)
    }

    fn gemm(&mut self, call: &Call) -> Lowered {
        let (mut a, b) = (call.input(0)?, call.input(1)?);
        if a.rank() != 2 || b.rank() != 2 {
            return Err(invalid("it needs two matrices"));
        }
        if call.flag("transA")? {
            a = self.transpose(&a, &[1, 0])?;
        }
        // Weights are (outputs, inputs), and the right term of a product is the other way round.
        let is_turned = call.flag("transB")? != b.constant().is_some();
        let b = if is_turned { self.transpose(&b, &[1, 0])? } else { b };
        let b = self.scaled(&b, call.real("alpha", 1.0)?)?;
        let beta = call.real("beta", 1.0)?;
        let mut addend = call.optional(2).map(|c| self.scaled(&c, beta)).transpose()?;
        let product = match b.constant() {
            Some(weights) => {
                let bias =
                    addend.take_if(|c| c.constant().is_some() && c.dims() == &weights.dims[..1]);
                let bias = bias.and_then(|bias| Some(bias.constant()?.floats().into_owned()));
                self.dense(&a, weights, bias, Some(call))?
            }
            None => self.product(&a, &b)?,
        };
        addend.iter().try_fold(product, |product, c| self.binary(Function::Add, &product, c))
    }

    /// NumPy's `matmul`. The user's edits are those of `call`.
    pub(super) fn matrix_product(&mut self, a: &Value, b: &Value, call: Option<&Call>) -> Lowered {
        let (Value::Computed(_), Some((_, outer)), Value::Constant(b), 1..=2) =
            (a, a.dims().split_last(), b, b.rank())
        else {
            return self.product(a, b);
        };
        let (dims, columns) = ([outer, &b.dims[1..]].concat(), count_of(&b.dims[1..]));
        let weights = self.transpose(&b.reshaped(vec![b.dims[0], columns]).into(), &[1, 0])?;
        let product =
            self.dense(a, weights.constant().expect("a constant stays one"), None, call)?;
        self.reshape(&product, dims)
    }

    /// Mixes the last axis of `x` with a matrix of (outputs, inputs).
    fn dense(
        &mut self,
        x: &Value,
        weights: &Array,
        bias: Option<Vec<f32>>,
        call: Option<&Call>,
    ) -> Lowered {
        let (outer, inner) = x.dims().split_at(x.rank() - 1);
        let (rows, images) = (count_of(outer), self.graph.shape(NodeId::INPUT).n);
        let is_one_pixel = outer.iter().skip(1).all(|&len| len == 1);
        // The axis that is summed must be the channels. The kernels are slow on many images of one
        // pixel, so rows that are not the input's images are taken for tokens.
        let maps = match x.rank() {
            1 | 2 if rows <= images || x.constant().is_some() => {
                self.reshape(x, vec![rows, inner[0]])?
            }
            3 | 4 if rows <= images || !is_one_pixel => self.in_order(x, ChannelOrder::Last)?,
            _ => {
                let dims = vec![1, rows, inner[0]];
                self.convert(x, &TensorType::new(x.ty().number, dims, ChannelOrder::Last))?
            }
        };
        let product = self.pointwise(&maps, weights, bias, 1, call)?;
        self.reshape(&product, [outer, &weights.dims[..1]].concat())
    }

    /// Mixes the channels of `x`, whose rank is 2 to 4, with a matrix of (outputs, inputs).
    /// The user's edits are those of `call`.
    pub(crate) fn pointwise(
        &mut self,
        x: &Value,
        weights: &Array,
        bias: Option<Vec<f32>>,
        groups: usize,
        call: Option<&Call>,
    ) -> Lowered {
        check_computable(&weights.dims)?;
        let ty = x.ty();
        let axis = if ty.order() == ChannelOrder::Last { x.rank() - 1 } else { 1 };
        let geometry = Geometry::pointwise(ty.shape())?;
        let mut weights = weights.tensor(Shape::new(weights.dims[0], weights.dims[1], 1, 1));
        call.iter().try_for_each(|call| call.edit.apply(&mut weights))?;
        let (shape, bias) = (weights.shape(), bias.unwrap_or_else(|| vec![0.0; weights.shape().n]));
        let rows = if groups == 1 { (MOST_WEIGHTS / shape.c).max(1) } else { shape.n };
        let mut pieces = Vec::new();
        for (i, bias) in bias.chunks(rows).enumerate() {
            let piece = Shape { n: bias.len(), ..shape };
            let own = || {
                Tensor::new(piece, weights.values()[i * rows * shape.c..][..piece.count()].into())
            };
            let weights = if piece == shape { weights.clone() } else { own().into() };
            let conv = Conv::new(geometry, weights, groups)?.with_bias(bias.into())?;
            let mut dims = x.dims().to_vec();
            dims[axis] = piece.n;
            pieces.push(self.apply(Op::Conv(conv), std::slice::from_ref(x), ty.with_dims(dims))?);
        }
        self.concat(&pieces, axis)
    }
}
