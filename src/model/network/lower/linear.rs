//! Matrix products and batch normalisation, which are all 1×1 convolutions.

use super::{Call, Lowered, Lowering, Refusal, Value, check_computable, invalid};
use crate::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use crate::math::op::{Function, Op};
use crate::math::tensor::{Array, Number, Shape, Tensor, count_of};

/// A larger matrix, such as VGG's, is past some GPUs' limit on a buffer, and goes in pieces.
const MOST_WEIGHTS: usize = 1 << 24;

impl Lowering {
    pub(super) fn linear(&mut self, call: &Call) -> Lowered {
        match call.step.operator.as_str() {
            "BatchNormalization" => self.batch_norm(call),
            "Gemm" => self.gemm(call),
            "MatMul" => self.mat_mul(call),
            _ => Err(Refusal::Operator),
        }
    }

    fn batch_norm(&mut self, call: &Call) -> Lowered {
        call.allow(&["momentum"]);
        call.require("spatial", 1)?;
        call.require("training_mode", 0)?;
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
        let maps = self.reshape(&x, dims)?;
        let normalised = self.pointwise(&maps, &weights, Some(shift.collect()), channels, None)?;
        self.reshape(&normalised, x.dims().into())
    }

    fn gemm(&mut self, call: &Call) -> Lowered {
        let (mut a, mut b) = (call.input(0)?, Value::from(call.constant(1)?));
        if call.flag("transA")? {
            a = self.transpose(&a, &[1, 0])?;
        }
        if !call.flag("transB")? {
            b = self.transpose(&b, &[1, 0])?;
        }
        let (weights, beta) = (self.scaled(&b, call.real("alpha", 1.0)?)?, call.real("beta", 1.0)?);
        let weights = weights.constant().filter(|weights| weights.dims.len() == 2 && a.rank() == 2);
        let weights = weights.ok_or_else(|| invalid("it needs two matrices"))?;
        let Some(c) = call.optional(2) else {
            return self.pointwise(&a, weights, None, 1, Some(call));
        };
        let c = self.scaled(&c, beta)?;
        if let Some(bias) = c.constant().filter(|c| c.dims == weights.dims[..1]) {
            let bias = bias.floats().into_owned();
            return self.pointwise(&a, weights, Some(bias), 1, Some(call));
        }
        let product = self.pointwise(&a, weights, None, 1, Some(call))?;
        self.binary(Function::Add, &product, &c)
    }

    fn mat_mul(&mut self, call: &Call) -> Lowered {
        let (a, b) = (call.input(0)?, call.constant(1)?);
        let (Some((&inner, outer)), &[_] | &[_, _]) = (a.dims().split_last(), &b.dims[..]) else {
            return Err(Refusal::Unsupported(format!(
                "a product of {:?} and {:?}",
                a.dims(),
                b.dims
            )));
        };
        let (dims, columns) = ([outer, &b.dims[1..]].concat(), count_of(&b.dims[1..]));
        let weights = self.transpose(&b.reshaped(vec![b.dims[0], columns]).into(), &[1, 0])?;
        let rows = self.reshape(&a, vec![count_of(outer), inner])?;
        let weights = weights.constant().expect("a constant stays one");
        let product = self.pointwise(&rows, weights, None, 1, Some(call))?;
        self.reshape(&product, dims)
    }

    /// Mixes the channels of `x`, whose rank is 2 to 4, with a matrix of (outputs, inputs).
    /// The user's edits are those of `call`.
    pub fn pointwise(
        &mut self,
        x: &Value,
        weights: &Array,
        bias: Option<Vec<f32>>,
        groups: usize,
        call: Option<&Call>,
    ) -> Lowered {
        check_computable(&weights.dims)?;
        let (x, point) = (self.flow(x)?, AxisWindow::plain(1));
        let geometry = Geometry::new(self.shape(&x), point, point, PadMode::Zeros)?;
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
            let dims = [&[x.dims[0], piece.n], &x.dims[2..]].concat();
            pieces.push(self.push(Op::Conv(conv), vec![x.node], dims)?);
        }
        self.concat(&pieces, 1)
    }
}
