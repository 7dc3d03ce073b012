//! Reductions, and the softmax and normalisations that are made of them.

use super::call::{axes, axis, sizes};
use super::{Call, Lowered, Lowering, Refusal, Value, check_computable, invalid};
use crate::math::conv::Activation;
use crate::math::op::{Function, GlueKind, Reduce, Reduction};
use crate::math::tensor::count_of;

/// A product is a node for each factor.
const MOST_FACTORS: usize = 64;

impl Lowering {
    pub(super) fn reduction(&mut self, call: &Call) -> Lowered {
        let spatial = |x: &Value| (2..x.rank()).collect::<Vec<_>>();
        match call.step.operator.as_str() {
            "ReduceSum" | "ReduceMean" | "ReduceMax" | "ReduceMin" | "ReduceProd" | "ReduceL1"
            | "ReduceL2" | "ReduceSumSquare" | "ReduceLogSum" | "ReduceLogSumExp" => {
                self.reduce_step(call)
            }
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
            operator @ ("Softmax" | "LogSoftmax") => {
                let x = call.input(0)?;
                // Before opset 13 it covers all the axes from `axis` on.
                let is_old = call.opset < 13;
                let first = axis(call.integer("axis", if is_old { 1 } else { -1 })?, x.rank())?;
                let over: Vec<_> = (first..if is_old { x.rank() } else { first + 1 }).collect();
                self.softmax(&x, &over, operator == "LogSoftmax")
            }
            "GroupNormalization" => self.group_norm(call),
            "RMSNormalization" => {
                call.require("stash_type", 1)?;
                let x = call.input(0)?;
                let over: Vec<_> = (axis(call.integer("axis", -1)?, x.rank())?..x.rank()).collect();
                let unit = self.over_root_mean_square(call, &x, &over)?;
                self.binary(Function::Mul, &unit, &call.input(1)?)
            }
            "LpNormalization" => {
                let x = call.input(0)?;
                let along = axis(call.integer("axis", -1)?, x.rank())?;
                let norms =
                    self.norm(call, &x, |this, it| this.reduce(it, Reduction::Sum, &[along]))?;
                let unit = self.binary(Function::Div, &x, &norms)?;
                self.binary(Function::Keep, &unit, &norms)
            }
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
                let over: Vec<_> = (axis(call.integer("axis", -1)?, x.rank())?..x.rank()).collect();
                self.standardise(call, &x, &over, &call.input(1)?, &offset)
            }
            _ => Err(Refusal::Operator),
        }
    }

    fn reduce_step(&mut self, call: &Call) -> Lowered {
        let (x, list) = (call.input(0)?, call.list_setting("axes", 1)?.filter(|l| !l.is_empty()));
        let none_means_none = call.flag("noop_with_empty_axes")?;
        let over =
            if list.is_none() && none_means_none { Vec::new() } else { axes(list, x.rank())? };
        let (kind, number) = (&call.step.operator["Reduce".len()..], x.ty().number);
        if !number.is_real() && ["Mean", "L2", "LogSum", "LogSumExp"].contains(&kind) {
            return Err(Refusal::Unsupported("this reduction of integers".into()));
        }
        let reduced = match kind {
            "Mean" => self.reduce(&x, Reduction::Mean, &over)?,
            "Max" => self.reduce(&x, Reduction::Max, &over)?,
            "Min" => {
                let real = self.real(&x);
                let negated = self.scaled(&real, -1.0)?;
                let peak = self.reduce(&negated, Reduction::Max, &over)?;
                let least = self.scaled(&peak, -1.0)?;
                self.bounded(&least, number, self.bounds(&x))?
            }
            "Prod" => over.iter().try_fold(x, |x, &along| self.multiplied(&x, along))?,
            "LogSumExp" => {
                let peak = self.reduce(&x, Reduction::Max, &over)?;
                // An infinite peak must not be taken from itself.
                let peak =
                    self.activate(&peak, Activation::Clip { low: f32::MIN, high: f32::MAX })?;
                let (_, _, sum) = self.powers(&x, &peak, &over)?;
                let log = self.unary(Function::Log, &sum)?;
                self.binary(Function::Add, &log, &peak)?
            }
            _ => {
                let terms = match kind {
                    "L1" => self.unary(Function::Abs, &x)?,
                    "L2" | "SumSquare" => self.binary(Function::Mul, &x, &x)?,
                    _ => x,
                };
                let sum = self.reduce(&terms, Reduction::Sum, &over)?;
                match kind {
                    "L2" => self.unary(Function::Sqrt, &sum)?,
                    "LogSum" => self.unary(Function::Log, &sum)?,
                    _ => sum,
                }
            }
        };
        self.without_reduced(call, &reduced, &over)
    }

    /// Unless `call` keeps them.
    pub(super) fn without_reduced(&mut self, call: &Call, x: &Value, over: &[usize]) -> Lowered {
        let keeps = call.integer("keepdims", 1)? != 0;
        let kept = (0..x.rank()).filter(|axis| keeps || !over.contains(axis));
        self.reshape(x, kept.map(|axis| x.dims()[axis]).collect())
    }

    fn multiplied(&mut self, x: &Value, along: usize) -> Lowered {
        let len = x.dims()[along];
        if !(1..=MOST_FACTORS).contains(&len) {
            return Err(Refusal::Unsupported(format!("a product of {len} values")));
        }
        let factors = (0..len).map(|i| self.part(x, along, i, 1)).collect::<Result<Vec<_>, _>>()?;
        self.fold(Function::Mul, &factors)
    }

    /// The reduced axes stay, with length 1.
    pub(super) fn reduce(&mut self, x: &Value, reduction: Reduction, over: &[usize]) -> Lowered {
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

    pub(super) fn softmax(&mut self, x: &Value, over: &[usize], as_logarithm: bool) -> Lowered {
        let peak = self.reduce(x, Reduction::Max, over)?;
        let (lowered, powers, sum) = self.powers(x, &peak, over)?;
        if !as_logarithm {
            return self.binary(Function::Div, &powers, &sum);
        }
        let log = self.unary(Function::Log, &sum)?;
        self.binary(Function::Sub, &lowered, &log)
    }

    /// x − peak, its exponentials, and their sum.
    fn powers(
        &mut self,
        x: &Value,
        peak: &Value,
        over: &[usize],
    ) -> Result<(Value, Value, Value), Refusal> {
        let lowered = self.binary(Function::Sub, x, peak)?;
        let powers = self.unary(Function::Exp, &lowered)?;
        let sum = self.reduce(&powers, Reduction::Sum, over)?;
        Ok((lowered, powers, sum))
    }

    fn group_norm(&mut self, call: &Call) -> Lowered {
        call.require("stash_type", 1)?;
        let (x, groups) = (call.input(0)?, sizes(&[call.integer("num_groups", 0)?])?[0]);
        let (&[n, c, ref rest @ ..], 1..) = (x.dims(), groups) else {
            return Err(invalid("it needs channels and groups"));
        };
        let grouped = self.reshape(&x, vec![n, groups, c / groups, count_of(rest)])?;
        // Before opset 21 there is one of each for a group, and since then for a channel.
        let each = if call.opset < 21 { 1 } else { c / groups };
        let [gain, offset] = [1, 2].map(|i| self.reshape(&call.input(i)?, vec![groups, each, 1]));
        let standard = self.standardise(call, &grouped, &[2, 3], &gain?, &offset?)?;
        self.reshape(&standard, x.dims().into())
    }

    fn over_root_mean_square(&mut self, call: &Call, x: &Value, over: &[usize]) -> Lowered {
        let squares = self.binary(Function::Mul, x, x)?;
        let mean = self.reduce(&squares, Reduction::Mean, over)?;
        let mean = self.line(&mean, 1.0, call.real("epsilon", 1e-5)?)?;
        let root = self.unary(Function::Sqrt, &mean)?;
        self.binary(Function::Div, x, &root)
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
        let standard = self.over_root_mean_square(call, &centred, over)?;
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
