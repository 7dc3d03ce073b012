//! Operators that take indices or give them. Computed ones work along rows, so the axis in
//! question is made the last.

use super::bounds::Bounds;
use super::call::{axis, only};
use super::{
    Call, Lowered, Lowering, Refusal, Value, check_computable, filled, identity, invalid, table,
};
use crate::math::op::{Access, Function, GlueKind, Indexed, Reduction};
use crate::math::tensor::{Array, ChannelOrder, Number, TensorType, count_of};

/// A GPU compares each value of a row with every other.
const MOST_RANKED: usize = 1 << 16;

impl Lowering {
    pub(super) fn indexing(&mut self, call: &Call) -> Lowered {
        let along = |x: &Value| axis(call.integer("axis", 0)?, x.rank());
        match call.step.operator.as_str() {
            "Gather" => self.take(&call.input(0)?, along(&call.input(0)?)?, &call.input(1)?),
            "GatherElements" => {
                self.take_elements(&call.input(0)?, along(&call.input(0)?)?, &call.input(1)?)
            }
            "GatherND" => self.take_slices(call),
            "ScatterND" => self.replace_slices(call),
            "ArgMax" | "ArgMin" => self.place_of_extreme(call),
            _ => Err(Refusal::Operator),
        }
    }

    /// NumPy's `take`.
    pub(super) fn take(&mut self, x: &Value, along: usize, indices: &Value) -> Lowered {
        let from = x.dims();
        let dims = [&from[..along], indices.dims(), &from[along + 1..]].concat();
        let Some(indices) = indices.constant() else {
            let (rows, count) = (self.rows(x, along)?, count_of(indices.dims()));
            let columns = self.reshape(indices, vec![1, 1, count])?;
            let taken = self.look_up(&rows, &columns)?;
            let taken = self.unrows(&taken, from, along)?;
            return self.reshape(&taken, dims);
        };
        let mut tables = identity(from)?;
        let place = |i| axis(indices.get(i) as i64, from[along]).ok();
        tables[along] = table(from, along, indices.count(), place)?;
        if tables[along].contains(&None) {
            return Err(invalid(format!("an index lies outside {from:?}")));
        }
        let order = if along + 1 < x.rank() { x.ty().order() } else { ChannelOrder::First };
        self.gather(vec![(x.clone(), tables)], 0.0, TensorType::new(x.ty().number, dims, order))
    }

    /// `len` neighbours along an axis.
    pub(super) fn part(&mut self, x: &Value, along: usize, start: usize, len: usize) -> Lowered {
        let mut tables = identity(x.dims())?;
        tables[along] = table(x.dims(), along, len, |i| Some(start + i))?;
        self.rearrange(x, tables, 0.0)
    }

    fn take_elements(&mut self, x: &Value, along: usize, indices: &Value) -> Lowered {
        let (mut x, dims) = (x.clone(), indices.dims());
        let others = (0..x.rank()).filter(|&other| other != along);
        if dims.len() != x.rank() || others.clone().any(|other| dims[other] > x.dims()[other]) {
            return Err(invalid(format!("indices of {dims:?} do not fit {:?}", x.dims())));
        }
        for other in others {
            x = self.part(&x, other, 0, dims[other])?;
        }
        let (rows, columns) = (self.rows(&x, along)?, self.rows(indices, along)?);
        let taken = self.look_up(&rows, &columns)?;
        self.unrows(&taken, dims, along)
    }

    fn take_slices(&mut self, call: &Call) -> Lowered {
        let (x, indices) = (call.input(0)?, call.input(1)?);
        let batch = axis(call.integer("batch_dims", 0)?, x.rank().min(indices.rank()))?;
        let (numbers, slices) = self.slice_numbers(x.dims(), &indices, batch)?;
        let slices = self.reshape(&x, slices)?;
        self.take(&slices, 0, &numbers)
    }

    /// With constant indices, as an assignment to a slice is exported.
    fn replace_slices(&mut self, call: &Call) -> Lowered {
        call.choice("reduction", &["none"])?;
        let (x, indices) = (call.input(0)?, call.constant(1)?.into());
        let (numbers, slices) = self.slice_numbers(x.dims(), &indices, 0)?;
        let numbers = numbers.constant().expect("a constant stays one");
        super::check_size(&slices[..1], super::MAX_TABLE)?;
        let mut sources: Vec<_> = (0..slices[0] as i64).collect();
        for (i, number) in numbers.values().enumerate() {
            sources[axis(number as i64, slices[0])?] = (slices[0] + i) as i64;
        }
        let updates = self.reshape(&call.input(2)?, [&[numbers.count()], &slices[1..]].concat())?;
        let old = self.reshape(&x, slices)?;
        let both = self.concat(&[old, updates], 0)?;
        let new = self.take(&both, 0, &Array::integers(vec![sources.len()], sources).into())?;
        self.reshape(&new, x.dims().into())
    }

    /// The last axis of `indices` has a place along each axis of `dims` after the `batch`. Gives the
    /// slices' numbers, and `dims` with all the axes that they count over as one.
    fn slice_numbers(
        &mut self,
        dims: &[usize],
        indices: &Value,
        batch: usize,
    ) -> Result<(Value, Vec<usize>), Refusal> {
        let fits = |&(&depth, outer): &(&usize, &[usize])| {
            batch + depth <= dims.len() && outer.starts_with(&dims[..batch])
        };
        let Some((&depth, outer)) = indices.dims().split_last().filter(fits) else {
            return Err(invalid(format!("indices of {:?} do not fit {dims:?}", indices.dims())));
        };
        let (counted, inner) = dims.split_at(batch + depth);
        let apart = count_of(&outer[batch..]).max(1);
        let mut numbers = filled(outer.into(), Number::I64, |i| (i / apart) as f64)?;
        for (i, &len) in counted[batch..].iter().enumerate() {
            let places = self.take(indices, outer.len(), &integer(i))?;
            let places = self.counted_forwards(&places, len)?;
            let earlier = self.binary(Function::Mul, &numbers, &integer(len))?;
            numbers = self.binary(Function::Add, &earlier, &places)?;
        }
        Ok((numbers, [&[count_of(counted)], inner].concat()))
    }

    /// A negative index counts from the end.
    fn counted_forwards(&mut self, indices: &Value, len: usize) -> Lowered {
        let bounds = self.bounds(indices);
        let is_outside = !bounds.lies_in(Bounds::new(-(len as f64), len as f64 - 1.0));
        if is_outside && indices.constant().is_some() {
            return Err(invalid(format!("an index lies outside an axis of {len}")));
        }
        let mut indices = self.real(indices);
        if bounds.low < 0.0 {
            let is_negative = self.binary(Function::Less, &indices, &0.0.into())?;
            let shift = self.scaled(&is_negative, len as f32)?;
            indices = self.binary(Function::Add, &indices, &shift)?;
        }
        self.bounded(&indices, Number::I64, Bounds::new(0.0, len as f64 - 1.0))
    }

    fn place_of_extreme(&mut self, call: &Call) -> Lowered {
        let x = call.input(0)?;
        let (along, mut x) = (axis(call.integer("axis", 0)?, x.rank())?, self.real(&x));
        if call.step.operator == "ArgMin" {
            x = self.scaled(&x, -1.0)?;
        }
        let (len, takes_last) = (x.dims()[along], call.flag("select_last_index")?);
        let peak = self.reduce(&x, Reduction::Max, &[along])?;
        let is_peak = self.binary(Function::Equal, &x, &peak)?;
        // Of the peaks, the one with the highest merit wins.
        let dims = [vec![len], vec![1; x.rank() - 1 - along]].concat();
        let merits =
            filled(dims, Number::F32, |i| if takes_last { i } else { len - 1 - i } as f64)?;
        let merits = self.binary(Function::Mul, &is_peak, &merits)?;
        let mut place = self.reduce(&merits, Reduction::Max, &[along])?;
        if !takes_last {
            place = self.binary(Function::Sub, &(len as f32 - 1.0).into(), &place)?;
        }
        let place = self.bounded(&place, Number::I64, Bounds::new(0.0, len as f64 - 1.0))?;
        self.without_reduced(call, &place, &[along])
    }

    /// The values and their indices, always sorted.
    pub(super) fn top(&mut self, call: &Call) -> Result<Vec<Value>, Refusal> {
        call.allow(&["sorted"]);
        let x = call.input(0)?;
        let along = axis(call.integer("axis", -1)?, x.rank())?;
        let (len, count) = (x.dims()[along], only("k", call.setting("k", 1)?, 0.0)? as usize);
        if !(1..=len).contains(&count) {
            return Err(invalid(format!("{count} cannot be chosen of {len}")));
        }
        if len > MOST_RANKED {
            return Err(Refusal::Unsupported(format!("a choice among over {MOST_RANKED} values")));
        }
        let rows = self.rows(&x, along)?;
        let keys = self.real(&rows);
        let keys = self.scaled(&keys, if call.integer("largest", 1)? == 0 { -1.0 } else { 1.0 })?;
        let ranks = self.along_rows(Access::Rank, &[&keys], len)?;
        let places = filled(vec![1, 1, len], Number::F32, |i| i as f64)?;
        let places = self.along_rows(Access::Scatter, &[&places, &ranks], count)?;
        let places = self.bounded(&places, Number::I64, Bounds::new(0.0, len as f64 - 1.0))?;
        let values = self.look_up(&rows, &places)?;
        [values, places].iter().map(|rows| self.unrows(rows, x.dims(), along)).collect()
    }

    /// Both have the axes (N, C, W).
    pub(super) fn look_up(&mut self, rows: &Value, columns: &Value) -> Lowered {
        let columns = self.counted_forwards(columns, rows.dims()[2])?;
        self.check_counts_to(rows.dims()[2] - 1)?;
        self.along_rows(Access::Lookup, &[rows, &columns], columns.dims()[2])
    }

    fn along_rows(&mut self, access: Access, values: &[&Value], width: usize) -> Lowered {
        values.iter().try_for_each(|value| check_computable(value.dims()))?;
        let mut dims = super::arithmetic::broadcast(values.iter().map(|value| &value.dims()[..2]))?;
        dims.push(width);
        let ty = TensorType::new(values[0].ty().number, dims, ChannelOrder::First);
        let (terms, inputs) = self.terms(values, &ty)?;
        self.apply(GlueKind::Indexed(Indexed { access, terms, width }), &inputs, ty)
    }

    /// As (1, all the other axes, this one).
    fn rows(&mut self, x: &Value, along: usize) -> Lowered {
        check_computable(x.dims())?;
        let order: Vec<_> = (0..x.rank()).filter(|&other| other != along).chain([along]).collect();
        let (turned, len) = (self.transpose(x, &order)?, x.dims()[along]);
        self.reshape(&turned, vec![1, count_of(x.dims()) / len, len])
    }

    /// The way back to `dims`, with the length that the rows have now.
    fn unrows(&mut self, rows: &Value, dims: &[usize], along: usize) -> Lowered {
        let turned = [&dims[..along], &dims[along + 1..], &rows.dims()[2..]].concat();
        let turned = self.reshape(rows, turned)?;
        let mut order: Vec<_> = (0..dims.len() - 1).collect();
        order.insert(along, dims.len() - 1);
        self.transpose(&turned, &order)
    }
}

pub(super) fn integer(number: usize) -> Value {
    Array::integers(Vec::new(), vec![number as i64]).into()
}
