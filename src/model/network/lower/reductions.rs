//! Reductions, and the softmax and normalisations that are made of them.

use super::call::{axes, axis};
use super::{Call, Lowered, Lowering, Refusal, Value, check_computable, invalid};
use crate::math::op::{Function, GlueKind, Reduce, Reduction};
use crate::math::tensor::count_of;

impl Lowering {
    pub(super) fn reduction(&mut self, call: &Call) -> Lowered {
        let spatial = |x: &Value| (2..x.rank()).collect::<Vec<_>>();
        match call.step.operator.as_str() {
            "ReduceSum" => self.reduce_step(call, Reduction::Sum),
            "ReduceMean" => self.reduce_step(call, Reduction::Mean),
            "ReduceMax" => self.reduce_step(call, Reduction::Max),
            operator @ ("GlobalAveragePool" | "GlobalMaxPool") => {
                let reduction =
                    if operator == "GlobalMaxPool" { Reduction::Max } else { Reduction::Mean };
                let x = call.input(0)?;
                self.reduce(&x, reduction, &spatial(&x))
            }
            "GlobalLpPool" => {
                let x = call.input(0)?;
                self.norm(call, &x, |this, powers| {
                    this.reduce(powers, Reduction::Sum, &spatial(&x))
                })
            }
            "Softmax" | "LogSoftmax" => self.softmax(call),
            "InstanceNormalization" => {
                let x = call.input(0)?;
                let per_channel = |this: &mut Self, i| {
                    let value = call.input(i)?;
                    this.reshape(&value, [value.dims(), &vec![1; spatial(&x).len()]].concat())
                };
                let (gain, offset) = (per_channel(self, 1)?, per_channel(self, 2)?);
                self.standardise(call, &x, &spatial(&x), &gain, &offset)
            }
            "LayerNormalization" => {
                call.require("stash_type", 1)?;
                let (x, offset) = (call.input(0)?, call.optional(2).unwrap_or(0.0.into()));
                let over: Vec<_> = (axis(call.whole("axis", -1)?, x.rank())?..x.rank()).collect();
                self.standardise(call, &x, &over, &call.input(1)?, &offset)
            }
            _ => Err(Refusal::Operator),
        }
    }

    fn reduce_step(&mut self, call: &Call, reduction: Reduction) -> Lowered {
        let (x, list) = (call.input(0)?, call.list_setting("axes", 1)?.filter(|l| !l.is_empty()));
        let (keeps, none_means_none) =
            (call.whole("keepdims", 1)? != 0, call.flag("noop_with_empty_axes")?);
        let over =
            if list.is_none() && none_means_none { Vec::new() } else { axes(list, x.rank())? };
        let reduced = self.reduce(&x, reduction, &over)?;
        let kept = (0..x.rank()).filter(|axis| keeps || !over.contains(axis));
        self.reshape(&reduced, kept.map(|axis| reduced.dims()[axis]).collect())
    }

    /// The reduced axes stay, with length 1.
    fn reduce(&mut self, x: &Value, reduction: Reduction, over: &[usize]) -> Lowered {
        if !x.ty().number.is_real() {
            return Err(Refusal::Unsupported("a reduction of integers".into()));
        }
        let mut dims = x.dims().to_vec();
        over.iter().for_each(|&axis| dims[axis] = 1);
        if over.is_empty() {
            return Ok(x.clone());
        }
        check_computable(x.dims())?;
        if x.rank() > 4 {
            // Several axes share C, so each is reduced on its own, as rows.
            let (outer, inner) = x.dims().split_at(over[0]);
            let flat =
                self.reshape(x, vec![1, count_of(outer), inner[0], count_of(&inner[1..])])?;
            let reduced = self.reduce(&flat, reduction, &[2])?;
            let reduced = self.reshape(&reduced, [outer, &[1], &inner[1..]].concat())?;
            return self.reduce(&reduced, reduction, &over[1..]);
        }
        let ty = x.ty();
        let axes = [0, 1, 2, 3].map(|place| over.iter().any(|&axis| ty.map_axis(axis) == place));
        let reduce = Reduce { reduction, input: ty.shape(), axes };
        self.apply(GlueKind::Reduce(reduce), std::slice::from_ref(x), ty.with_dims(dims))
    }

    fn softmax(&mut self, call: &Call) -> Lowered {
        let x = call.input(0)?;
        // Before opset 13 it covers all the axes from `axis` on.
        let is_old = call.opset < 13;
        let first = axis(call.whole("axis", if is_old { 1 } else { -1 })?, x.rank())?;
        let over: Vec<_> = (first..if is_old { x.rank() } else { first + 1 }).collect();
        let peak = self.reduce(&x, Reduction::Max, &over)?;
        let lowered = self.binary(Function::Sub, &x, &peak)?;
        let powers = self.unary(Function::Exp, &lowered)?;
        let sum = self.reduce(&powers, Reduction::Sum, &over)?;
        if call.step.operator == "Softmax" {
            return self.binary(Function::Div, &powers, &sum);
        }
        let log = self.unary(Function::Log, &sum)?;
        self.binary(Function::Sub, &lowered, &log)
    }

    pub(super) fn standardise(
        &mut self,
        call: &Call,
        x: &Value,
        over: &[usize],
        gain: &Value,
        offset: &Value,
    ) -> Lowered {
        let mean = self.reduce(x, Reduction::Mean, over)?;
        let centred = self.binary(Function::Sub, x, &mean)?;
        let squares = self.binary(Function::Mul, &centred, &centred)?;
        let variance = self.reduce(&squares, Reduction::Mean, over)?;
        let variance = self.line(&variance, 1.0, call.real("epsilon", 1e-5)?)?;
        let deviation = self.unary(Function::Sqrt, &variance)?;
        let standard = self.binary(Function::Div, &centred, &deviation)?;
        let scaled = self.binary(Function::Mul, &standard, gain)?;
        self.binary(Function::Add, &scaled, offset)
    }

    /// The p-th root of what `sum` makes of |x|ᵖ.
    pub(super) fn norm(
        &mut self,
        call: &Call,
        x: &Value,
        sum: impl FnOnce(&mut Self, &Value) -> Lowered,
    ) -> Lowered {
        let p = call.real("p", 2.0)?;
        if p <= 0.0 {
            return Err(invalid("its p is not above 0"));
        }
        let sizes = self.unary(Function::Abs, x)?;
        let powers = self.binary(Function::Pow, &sizes, &p.into())?;
        let sums = sum(self, &powers)?;
        self.binary(Function::Pow, &sums, &p.recip().into())
    }
}
