//! Operators that only move values.

use super::arithmetic::broadcast;
use super::call::{axes, axis, integers_of, only, sizes};
use super::{Call, Lowered, Lowering, Refusal, Table, Value, identity, invalid, lengths, table};
use crate::compute::graph::Edge;
use crate::math::op::Gather;
use crate::math::tensor::{ChannelOrder, TensorType, count_of};

impl Lowering {
    pub(super) fn movement(&mut self, call: &Call) -> Lowered {
        let x = || call.input(0);
        match call.step.operator.as_str() {
            "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => {
                self.reshape(&x()?, reshaped_dims(call, x()?.dims())?)
            }
            "Transpose" => {
                let reversed = (0..x()?.rank() as i64).rev().collect();
                self.transpose(
                    &x()?,
                    &axes(Some(call.list("perm")?.unwrap_or(reversed)), x()?.rank())?,
                )
            }
            "Concat" => self.concat(&call.inputs()?, axis(call.integer("axis", 1)?, x()?.rank())?),
            "Slice" => self.slice(call),
            "Pad" => self.pad(call),
            "Expand" => {
                let wanted = sizes(&integers_of(&call.constant(1)?))?;
                self.repeat(&x()?, broadcast([x()?.dims(), &wanted].into_iter())?)
            }
            "Tile" => {
                let (x, times) = (x()?, sizes(&integers_of(&call.constant(1)?))?);
                if times.len() != x.rank() {
                    return Err(invalid("its repeats do not fit"));
                }
                self.repeat(
                    &x,
                    x.dims().iter().zip(times).map(|(len, times)| len * times).collect(),
                )
            }
            "DepthToSpace" | "SpaceToDepth" => self.shuffle_blocks(call),
            "Resize" | "Upsample" => self.resize(call),
            _ => Err(Refusal::Operator),
        }
    }

    /// One table for each axis of the result.
    pub(super) fn rearrange(&mut self, x: &Value, tables: Vec<Table>, fill: f32) -> Lowered {
        if tables == identity(x.dims())? {
            return Ok(x.clone());
        }
        let ty = x.ty().with_dims(lengths(&tables));
        self.gather(vec![(x.clone(), tables)], fill, ty)
    }

    pub(crate) fn transpose(&mut self, x: &Value, order: &[usize]) -> Lowered {
        if order.len() != x.rank() {
            return Err(invalid(format!("{:?} cannot be transposed by {order:?}", x.dims())));
        }
        let from = x.ty();
        let dims: Vec<_> = order.iter().map(|&axis| x.dims()[axis]).collect();
        let typed = |channels| TensorType::new(from.number, dims.clone(), channels);
        // Between channels first and channels last, the maps stay as they are.
        let has_same_maps = |ty: &TensorType| {
            let is_same = |(to, &axis): (usize, &usize)| ty.map_axis(to) == from.map_axis(axis);
            order.len() <= 4 && order.iter().enumerate().all(is_same)
        };
        if let Value::Computed(edge) = x
            && let Some(ty) =
                [ChannelOrder::First, ChannelOrder::Last].map(typed).into_iter().find(has_same_maps)
        {
            return Ok(Value::Computed(Edge { node: edge.node, ty }));
        }
        let tables = identity(x.dims())?;
        let moved: Vec<_> = order.iter().map(|&axis| tables[axis].clone()).collect();
        if moved == tables {
            return Ok(x.clone());
        }
        let keeps_last_axis = order.last().is_some_and(|&axis| axis + 1 == order.len());
        let channels = if keeps_last_axis { from.order() } else { ChannelOrder::First };
        self.gather(vec![(x.clone(), moved)], 0.0, typed(channels))
    }

    /// Repeats `x`, with its axes aligned to the right, until it fills `dims`.
    pub(super) fn repeat(&mut self, x: &Value, dims: Vec<usize>) -> Lowered {
        let from = [&vec![1; dims.len() - x.rank()], x.dims()].concat();
        let cycle = |axis| table(&from, axis, dims[axis], |i| i.checked_rem(from[axis]));
        let tables = (0..dims.len()).map(cycle).collect::<Result<_, _>>()?;
        let aligned = self.reshape(x, from)?;
        self.rearrange(&aligned, tables, 0.0)
    }

    pub(super) fn concat(&mut self, inputs: &[Value], axis: usize) -> Lowered {
        let others =
            |x: &Value| [x.dims().get(..axis), x.dims().get(axis + 1..)].map(|d| d.map(Vec::from));
        if let Some(odd) = inputs.iter().find(|x| others(x) != others(&inputs[0])) {
            let first = inputs[0].dims();
            return Err(invalid(format!("{first:?} and {:?} do not fit together", odd.dims())));
        }
        let filled: Vec<_> = inputs.iter().filter(|x| x.dims()[axis] > 0).cloned().collect();
        if filled.len() <= 1 {
            return Ok(filled.first().unwrap_or(&inputs[0]).clone());
        }
        if filled.len() > Gather::MAX_ROUTES {
            let joined = filled.chunks(Gather::MAX_ROUTES).map(|some| self.concat(some, axis));
            let joined = joined.collect::<Result<Vec<_>, _>>()?;
            return self.concat(&joined, axis);
        }
        let (total, mut start) = (filled.iter().map(|x| x.dims()[axis]).sum(), 0);
        let mut sources = Vec::new();
        for x in filled {
            let (mut tables, own) = (identity(x.dims())?, start..start + x.dims()[axis]);
            tables[axis] = table(x.dims(), axis, total, |i| own.contains(&i).then(|| i - start))?;
            start = own.end;
            sources.push((x, tables));
        }
        let types = sources.iter().map(|(x, tables)| x.ty().with_dims(lengths(tables)));
        let ty = types.max_by_key(TensorType::order).expect("there are sources");
        self.gather(sources, 0.0, ty)
    }

    pub(super) fn split(&mut self, call: &Call) -> Result<Vec<Value>, Refusal> {
        let (x, count) = (call.input(0)?, call.step.outputs.len().max(1));
        let axis = axis(call.integer("axis", 0)?, x.rank())?;
        call.require("num_outputs", count as i64)?;
        let (len, mut start) = (x.dims()[axis], 0);
        let even = |i| len.saturating_sub(i * len.div_ceil(count)).min(len.div_ceil(count));
        let pieces = call.list_setting("split", 1)?;
        let pieces =
            pieces.map_or_else(|| Ok((0..count).map(even).collect()), |list| sizes(&list))?;
        if pieces.len() != count || pieces.iter().sum::<usize>() != len {
            return Err(invalid(format!("{len} cannot be split into {pieces:?}")));
        }
        let piece = |piece| {
            start += piece;
            self.part(&x, axis, start - piece, piece)
        };
        pieces.into_iter().map(piece).collect()
    }

    fn slice(&mut self, call: &Call) -> Lowered {
        let x = call.input(0)?;
        let starts = call.list_setting("starts", 1)?.unwrap_or_default();
        let ends = call.list_setting("ends", 2)?.unwrap_or_default();
        let over = call.list_setting("axes", 3)?.unwrap_or((0..starts.len() as i64).collect());
        let steps =
            call.optional_constant(4)?.map_or(vec![1; starts.len()], |steps| integers_of(&steps));
        if [ends.len(), over.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
            return Err(invalid("its starts, ends, axes and steps do not fit"));
        }
        let mut tables = identity(x.dims())?;
        for (i, axis) in axes(Some(over), x.rank())?.into_iter().enumerate() {
            let (len, step) = (x.dims()[axis] as i64, steps[i]);
            let (first, last) = if step > 0 { (0, len) } else { (-1, len - 1) };
            let within = |at: i64| (if at < 0 { at + len } else { at }).clamp(first, last);
            let (start, end) = (within(starts[i]).max(0).min(last), within(ends[i]));
            let count =
                (((end - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs());
            let source = |k: usize| Some((start + k as i64 * step) as usize);
            tables[axis] = table(x.dims(), axis, count as usize, source)?;
        }
        self.rearrange(&x, tables, 0.0)
    }

    fn pad(&mut self, call: &Call) -> Lowered {
        let x = call.input(0)?;
        let mode = call.choice("mode", &["constant", "reflect", "edge", "wrap"])?;
        let pads = call.list_setting("pads", 1)?.unwrap_or_default();
        let fill = only("value", call.setting("value", 2)?, 0.0)? as f32;
        let over = axes(call.optional_constant(3)?.as_ref().map(integers_of), x.rank())?;
        if pads.len() != 2 * over.len() || pads.iter().any(|&pad| i32::try_from(pad).is_err()) {
            return Err(invalid("its pads do not fit"));
        }
        if mode != "constant" && (pads.iter().any(|&pad| pad < 0) || count_of(x.dims()) == 0) {
            return Err(Refusal::Unsupported(format!("cropping with mode = '{mode}'")));
        }
        let mut tables = identity(x.dims())?;
        for (i, &axis) in over.iter().enumerate() {
            let len = x.dims()[axis] as i64;
            let source = |at: usize| {
                let at = match (mode, at as i64 - pads[i]) {
                    ("edge", at) => at.clamp(0, len - 1),
                    ("wrap", at) => at.rem_euclid(len),
                    ("reflect", at) => {
                        len - 1 - (at.rem_euclid((2 * len - 2).max(1)) - len + 1).abs()
                    }
                    (_, at) => at,
                };
                (0..len).contains(&at).then_some(at as usize)
            };
            let padded = sizes(&[len + pads[i] + pads[i + over.len()]])?[0];
            tables[axis] = table(x.dims(), axis, padded, source)?;
        }
        self.rearrange(&x, tables, fill)
    }

    fn shuffle_blocks(&mut self, call: &Call) -> Lowered {
        let (x, side) = (call.input(0)?, sizes(&[call.integer("blocksize", 0)?])?[0]);
        let (&[n, c, h, w], 1..=65535) = (x.dims(), side) else {
            return Err(invalid(format!("{:?} has no blocks of {side}", x.dims())));
        };
        let (area, depth_first) = (side * side, call.choice("mode", &["DCR", "CRD"])? == "DCR");
        let (split, order, dims) = if call.step.operator == "DepthToSpace" {
            let dims = [n, c / area, h * side, w * side];
            match depth_first {
                true => ([n, side, side, c / area, h, w], [0, 3, 4, 1, 5, 2], dims),
                false => ([n, c / area, side, side, h, w], [0, 1, 4, 2, 5, 3], dims),
            }
        } else {
            let order = if depth_first { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
            ([n, c, h / side, side, w / side, side], order, [n, c * area, h / side, w / side])
        };
        if count_of(&split) != count_of(x.dims()) {
            return Err(invalid(format!("{:?} has no blocks of {side}", x.dims())));
        }
        let tables = identity(&split)?;
        let ty = TensorType::new(x.ty().number, dims.into(), ChannelOrder::First);
        self.gather(vec![(x, order.map(|axis| tables[axis].clone()).into())], 0.0, ty)
    }
}

fn reshaped_dims(call: &Call, from: &[usize]) -> Result<Vec<usize>, Refusal> {
    let rank = from.len();
    match call.step.operator.as_str() {
        "Flatten" => {
            let at = call.integer("axis", 1)?;
            let (outer, inner) =
                from.split_at(if at == rank as i64 { rank } else { axis(at, rank)? });
            Ok(vec![count_of(outer), count_of(inner)])
        }
        "Squeeze" => {
            let list = call.list_setting("axes", 1)?;
            let (is_stated, over) = (list.is_some(), axes(list, rank)?);
            let goes = |axis: &usize| over.contains(axis) && (is_stated || from[*axis] == 1);
            Ok((0..rank).filter(|axis| !goes(axis)).map(|axis| from[axis]).collect())
        }
        "Unsqueeze" => {
            let list = call.list_setting("axes", 1)?.unwrap_or_default();
            let (rank, mut old) = (rank + list.len(), from.iter().copied());
            let new = axes(Some(list), rank)?;
            Ok((0..rank)
                .filter_map(|axis| if new.contains(&axis) { Some(1) } else { old.next() })
                .collect())
        }
        _ => {
            let (mut wanted, keeps_zero) =
                (integers_of(&call.constant(1)?), call.flag("allowzero")?);
            for (len, &old) in
                wanted.iter_mut().zip(from).filter(|(len, _)| **len == 0 && !keeps_zero)
            {
                *len = old as i64;
            }
            let free = wanted.iter().position(|&len| len == -1);
            free.iter().for_each(|&axis| wanted[axis] = 1);
            let mut dims = sizes(&wanted)?;
            free.iter().for_each(|&axis| dims[axis] = count_of(from) / count_of(&dims).max(1));
            Ok(dims)
        }
    }
}
