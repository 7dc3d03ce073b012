//! Convolutions along one spatial axis or two, and pooling along any number.

use super::call::sizes;
use super::{Call, Lowered, Lowering, Refusal, Value, check_computable, invalid};
use crate::math::conv::{AxisWindow, Conv, ConvError, Geometry, MAX_STEP, PadMode, Padding};
use crate::math::op::{Function, Op, Pool};
use crate::math::tensor::{Array, ChannelOrder, Number, Shape, TensorType, count_of};
use crate::model::import::Attribute;
use crate::model::network::Edit;

/// The attributes that every sliding operator has. With one spatial axis, there is one row.
struct Window {
    /// With its channels first.
    x: Value,
    /// As (y, x), like the input's `lengths`.
    sweeps: [AxisWindow; 2],
    lengths: [usize; 2],
    auto_pad: &'static str,
}

type Counted<'a> = dyn Fn(AxisWindow, usize, usize) -> usize + 'a;

impl Lowering {
    pub(super) fn window(&mut self, call: &Call) -> Lowered {
        match call.step.operator.as_str() {
            "Conv" | "ConvTranspose" => self.conv(call),
            "MaxPool" => {
                // It orders only the indices, an output that is not supported.
                call.allow(&["storage_order"]);
                self.pool(call, &call.input(0)?, Pool::Max, &|_, _, _| 1)
            }
            "AveragePool" => {
                let counts_padding = call.flag("count_include_pad")?;
                self.pool(call, &call.input(0)?, Pool::Average, &|sweep, len, at| {
                    let [before, after] = if counts_padding { sweep.pad } else { [0, 0] };
                    let counted = -(before as isize)..(len + after) as isize;
                    (0..sweep.size).filter(|&k| counted.contains(&sweep.position(at, k))).count()
                })
            }
            "LpPool" => self.norm(call, &call.input(0)?, |this, powers| {
                this.pool(call, powers, Pool::Average, &|_, _, _| 1)
            }),
            "LRN" => self.local_response(call),
            _ => Err(Refusal::Operator),
        }
    }

    fn read_window(
        &mut self,
        call: &Call,
        x: &Value,
        size: Option<&[usize]>,
    ) -> Result<Window, Refusal> {
        if !(3..=4).contains(&x.rank()) {
            return Err(Refusal::Unsupported(format!("an input of {:?}", x.dims())));
        }
        check_computable(x.dims())?;
        let x = self.in_order(x, ChannelOrder::First)?;
        let stated = call.list("kernel_shape")?.map(|list| sizes(&list)).transpose()?;
        let size = match (size, stated.as_deref()) {
            (Some(size), Some(stated)) if size != stated => None,
            (size, stated) => size.or(stated).filter(|size| size.len() == x.rank() - 2),
        };
        let size = size.ok_or_else(|| invalid("its kernel_shape does not fit"))?;
        let [strides, dilations] =
            ["strides", "dilations"].map(|name| pairs(call, name, size.len(), 1));
        let (strides, dilations) = (strides?[0], dilations?[0]);
        let (pads, shape) = (pairs(call, "pads", size.len(), 0)?, x.ty().shape());
        let mut sweeps = [0, 1].map(|axis| AxisWindow {
            size: as_pair(size, 1)[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            pad: [pads[0][axis], pads[1][axis]],
        });
        // A signal keeps its one row.
        for (axis, sweep) in sweeps.iter_mut().enumerate().skip(2 - size.len()) {
            *sweep = edited(*sweep, axis, call.edit);
        }
        for sweep in sweeps {
            let named =
                [("size", sweep.size), ("stride", sweep.stride), ("dilation", sweep.dilation)];
            if let Some((name, _)) = named.iter().find(|(_, value)| !(1..=MAX_STEP).contains(value))
            {
                return Err(ConvError::OutOfRange(name).into());
            }
        }
        let auto_pad = call.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])?;
        let auto_pad = match call.edit.pad {
            None => auto_pad,
            Some(Padding::Same) => "SAME_UPPER",
            Some(Padding::Sides(_)) => "NOTSET",
        };
        Ok(Window { x, sweeps, lengths: [shape.h, shape.w], auto_pad })
    }

    fn conv(&mut self, call: &Call) -> Lowered {
        let (mut weights, groups) = (call.input(1)?, sizes(&[call.integer("group", 1)?])?[0]);
        check_computable(weights.dims())?;
        let window =
            self.read_window(call, &call.input(0)?, weights.dims().get(2..).or(Some(&[])))?;
        let input = window.x.ty().shape();
        let geometry = if call.step.operator == "Conv" {
            let [y, x] = window.padded();
            Geometry::new(input, y, x, call.edit.pad_mode.unwrap_or_default())?
        } else {
            weights = self.by_output(&weights, groups)?;
            window.transposed(call, input)?
        };
        let mut bias = call.optional(2);
        let outputs = weights.dims()[0];
        let sums = if let Some(weights) = weights.constant() {
            let mut weights = weights.maps(&weights.ty());
            call.edit.apply(&mut weights)?;
            let mut conv = Conv::new(geometry, weights, groups)?;
            if let Some(Value::Constant(bias)) = bias.take_if(|bias| bias.constant().is_some()) {
                conv = conv.with_bias(bias.into_floats())?;
            }
            self.slide(Op::Conv(conv), &window.x)?
        } else {
            let sums = self.computed_conv(&window.x, &weights, geometry, groups)?;
            self.convert(&sums, &slid(&window.x, geometry.output(outputs)))?
        };
        let Some(bias) = bias else { return Ok(sums) };
        let bias = self.reshape(&bias, [vec![outputs], vec![1; sums.rank() - 2]].concat())?;
        self.binary(Function::Add, &sums, &bias)
    }

    /// From a transposed convolution's (C, O/groups, …) to (O, C/groups, …).
    fn by_output(&mut self, weights: &Value, groups: usize) -> Lowered {
        let (channels, outputs, taps) =
            (weights.dims()[0], weights.dims()[1], &weights.dims()[2..]);
        if groups == 0 || !channels.is_multiple_of(groups) {
            let weights = weights.ty().shape();
            return Err(ConvError::Channels { weights, groups, channels }.into());
        }
        let inputs = channels / groups;
        let grouped = self.reshape(weights, vec![groups, inputs, outputs, count_of(taps)])?;
        let turned = self.transpose(&grouped, &[0, 2, 1, 3])?;
        self.reshape(&turned, [&[groups * outputs, inputs], taps].concat())
    }

    pub(super) fn slide(&mut self, op: Op, x: &Value) -> Lowered {
        let ty = slid(x, op.output());
        self.apply(op, std::slice::from_ref(x), ty)
    }

    /// An average is the window's sum over a divisor: the product, over both axes, of what
    /// `counted` makes of a sweep, the input's length and the output's position.
    fn pool(&mut self, call: &Call, x: &Value, pool: Pool, counted: &Counted) -> Lowered {
        if x.rank() > 4 {
            return self.pool_by_axis(call, x, pool, counted);
        }
        let (window, rounds_up) = (self.read_window(call, x, None)?, call.flag("ceil_mode")?);
        let (stated, lengths) = (window.padded(), window.lengths);
        let [y, x] =
            [0, 1].map(|i| if rounds_up { stated[i].rounded_up(lengths[i]) } else { stated[i] });
        let geometry = Geometry::new(window.x.ty().shape(), y, x, PadMode::Zeros)?;
        let pooled = self.slide(Op::Pool(pool, geometry), &window.x)?;
        if pool == Pool::Max {
            return Ok(pooled);
        }
        // The kernel divides by the whole window. One correction for each axis puts that right.
        let output = geometry.output(1);
        [(0, vec![output.h, 1]), (1, vec![output.w])].into_iter().try_fold(
            pooled,
            |pooled, (i, dims)| {
                let factor = |at| stated[i].size as f64 / counted(stated[i], lengths[i], at) as f64;
                let factors = Array::from_fn(dims, Number::F32, factor);
                let is_right = factors.values().all(|factor| factor == 1.0);
                match is_right {
                    true => Ok(pooled),
                    false => self.binary(Function::Mul, &pooled, &factors.into()),
                }
            },
        )
    }

    /// A box is pooled one axis after another, each as the rows of some maps.
    fn pool_by_axis(&mut self, call: &Call, x: &Value, pool: Pool, counted: &Counted) -> Lowered {
        let (spatial, mut x) = (x.rank() - 2, x.clone());
        let settings =
            [("kernel_shape", 1, 1), ("strides", 1, 1), ("dilations", 1, 1), ("pads", 2, 0)];
        let mut step = call.handed_on(&call.step.operator, &[]);
        for axis in 2..x.rank() {
            let mut is_idle = true;
            for (name, sets, usual) in settings {
                let Some(list) = call.list(name)? else { continue };
                if list.len() != sets * spatial {
                    return Err(invalid(format!("its {name} do not fit {spatial} spatial axes")));
                }
                let own = list.chunks(spatial).flat_map(|set| [set[axis - 2], usual]);
                let own: Vec<_> = own.collect();
                is_idle &= own.iter().all(|&value| value == usual);
                let own = Attribute::Numbers(Array::integers(vec![2 * sets], own));
                step.attributes.insert(name.into(), own);
            }
            // The first axis is always pooled, which checks the other attributes.
            if is_idle && axis > 2 {
                continue;
            }
            let (mut dims, unedited) = (x.dims().to_vec(), Edit::default());
            let rows = vec![1, count_of(&dims[..axis]), dims[axis], count_of(&dims[axis + 1..])];
            let rows = self.reshape(&x, rows)?;
            let along = Call::of(&step, call.opset, &unedited, Vec::new());
            let pooled = self.pool(&along, &rows, pool, counted)?;
            along.check_all_read()?;
            dims[axis] = pooled.dims()[2];
            x = self.reshape(&pooled, dims)?;
        }
        let is_dilated = call.list("dilations")?.is_some_and(|list| list.iter().any(|&it| it > 1));
        if is_dilated && call.flag("ceil_mode")? && call.flag("count_include_pad")? {
            let what = "counting the padding of a dilated ceil_mode, on which runtimes disagree,";
            return Err(Refusal::Unsupported(what.into()));
        }
        Ok(x)
    }

    fn local_response(&mut self, call: &Call) -> Lowered {
        let (x, size) = (call.input(0)?, sizes(&[call.integer("size", 0)?])?[0]);
        let [n, c, ref rest @ ..] = *x.dims() else { return Err(invalid("it needs channels")) };
        let squares = self.binary(Function::Mul, &x, &x)?;
        // With the channels as rows, the neighbouring channels' mean is a pooling.
        let ty = TensorType::new(x.ty().number, vec![n, 1, c, count_of(rest)], ChannelOrder::First);
        let rows = self.convert(&squares, &ty)?;
        let across = AxisWindow::plain(size).padded_by(size.saturating_sub(1));
        let geometry = Geometry::new(ty.shape(), across, AxisWindow::plain(1), PadMode::Zeros)?;
        let means = self.slide(Op::Pool(Pool::Average, geometry), &rows)?;
        let means = self.reshape(&means, x.dims().into())?;
        let base = self.line(&means, call.real("alpha", 1e-4)?, call.real("bias", 1.0)?)?;
        let divisor = self.binary(Function::Pow, &base, &call.real("beta", 0.75)?.into())?;
        self.binary(Function::Div, &x, &divisor)
    }
}

impl Window {
    fn padded(&self) -> [AxisWindow; 2] {
        [0, 1].map(|axis| {
            let (sweep, len) = (self.sweeps[axis], self.lengths[axis]);
            let [less, more] = sweep.padded_same(len).pad;
            match self.auto_pad {
                "VALID" => AxisWindow { pad: [0, 0], ..sweep },
                "SAME_UPPER" => AxisWindow { pad: [less, more], ..sweep },
                "SAME_LOWER" => AxisWindow { pad: [more, less], ..sweep },
                _ => sweep,
            }
        })
    }

    fn transposed(&self, call: &Call, input: Shape) -> Result<Geometry, Refusal> {
        let spatial = self.x.rank() - 2;
        let (mut sweeps, mut extra) = (self.sweeps, pairs(call, "output_padding", spatial, 0)?[0]);
        let wanted = match call.list("output_shape")? {
            Some(list) if list.len() >= spatial => {
                Some(as_pair(&sizes(&list)?[list.len() - spatial..], 1))
            }
            Some(_) => return Err(invalid("its output_shape does not fit")),
            None => self
                .auto_pad
                .starts_with("SAME")
                .then(|| [0, 1].map(|i| self.lengths[i] * sweeps[i].stride)),
        };
        for (axis, sweep) in sweeps.iter_mut().enumerate() {
            let full = (self.lengths[axis] - 1) * sweep.stride + sweep.span() + extra[axis];
            if let Some(wanted) = wanted {
                let [less, more] = sweep.padded_by(full.saturating_sub(wanted[axis])).pad;
                sweep.pad = if self.auto_pad == "SAME_UPPER" { [less, more] } else { [more, less] };
                extra[axis] += wanted[axis].saturating_sub(full);
            } else if self.auto_pad == "VALID" {
                sweep.pad = [0, 0];
            }
        }
        Ok(Geometry::transposed(input, sweeps[0], sweeps[1], extra)?)
    }
}

fn edited(trained: AxisWindow, axis: usize, edit: &Edit) -> AxisWindow {
    let stride = edit.stride.map_or(trained.stride, |stride| stride[axis]);
    let dilation = edit.dilation.map_or(trained.dilation, |dilation| dilation[axis]);
    let pad = match edit.pad {
        Some(Padding::Sides(sides)) => [sides[axis], sides[axis + 2]],
        _ => trained.pad.map(|pad| pad.saturating_mul(dilation) / trained.dilation.max(1)),
    };
    AxisWindow { stride, dilation, pad, ..trained }
}

/// An attribute with one number for each spatial axis, or several such sets, as (y, x) pairs.
fn pairs(
    call: &Call,
    name: &'static str,
    spatial: usize,
    usual: usize,
) -> Result<Vec<[usize; 2]>, Refusal> {
    let sets = if name == "pads" { 2 } else { 1 };
    let list = call.list(name)?.map_or(Ok(vec![usual; sets * spatial]), |list| sizes(&list))?;
    if list.len() != sets * spatial {
        return Err(invalid(format!("its {name} do not fit {spatial} spatial axes")));
    }
    Ok(list.chunks(spatial).map(|set| as_pair(set, usual)).collect())
}

fn as_pair(set: &[usize], usual: usize) -> [usize; 2] {
    [if set.len() == 2 { set[0] } else { usual }, set[set.len() - 1]]
}

/// The type of what a window makes of `x`. A signal stays one.
fn slid(x: &Value, Shape { n, c, h, w }: Shape) -> TensorType {
    x.ty().with_dims(if x.rank() == 3 && h == 1 { vec![n, c, w] } else { vec![n, c, h, w] })
}
