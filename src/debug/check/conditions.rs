//! Steers a layer towards what a kernel `requires`, by trying the numbers that its conditions name.

use fastrand::Rng;

use super::Case;
use crate::compute::kernel::{Formula, Kernel};
use crate::math::conv::Padding;
use crate::model::scene::Kind;

pub(super) struct Conditions(Vec<Condition>);

struct Condition {
    formula: Formula,
    names: Vec<String>,
    numbers: Vec<f64>,
}

impl Conditions {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let Kernel::Described(kernel) = kernel else { return Self(Vec::new()) };
        let condition = |formula: Formula| Condition {
            names: formula.names(),
            numbers: formula.numbers(),
            formula,
        };
        Self(kernel.conditions().into_iter().map(condition).collect())
    }

    /// The whole numbers above 1 that they name.
    pub(super) fn counts(&self) -> impl Iterator<Item = usize> {
        let numbers = self.0.iter().flat_map(|condition| &condition.numbers);
        numbers.map(|&number| number as usize).filter(|&count| count > 1)
    }

    /// How far `kernel` is from taking `case`, where 0 is that it does. `None` if it is no layer.
    pub(super) fn distance(&self, kernel: &Kernel, case: &Case) -> Option<usize> {
        let faults = case.faults_for(kernel)?;
        let op = case.op_without_weights().filter(|_| faults > 0);
        let unmet =
            op.map_or(0, |op| self.0.iter().filter(|it| !it.formula.holds_for(&op)).count());
        Some(faults + unmet)
    }

    /// Sets one or all of a condition's variables to one of its numbers, or to a neighbour or multiple.
    pub(super) fn nudge(&self, case: &mut Case, rng: &mut Rng) {
        let Some(Condition { names, numbers, .. }) = rng.choice(&self.0) else { return };
        let Some(&number) = rng.choice(numbers) else { return };
        let other = numbers[rng.usize(..numbers.len())];
        let near = [number - 1.0, number + 1.0, number + other, number.sqrt(), -number];
        let multiples = [1.0, 1.0, 1.0, 2.0, 3.0, 4.0].map(|times| times * number);
        let value = rng.choice([&near[..], &multiples[..]].concat()).expect("there are some");
        let one = rng.choice(names).filter(|_| rng.bool());
        for name in names.iter().filter(|&name| one.is_none_or(|one| one == name)) {
            set(case, name, value);
        }
    }
}

/// Gives a formula's variable a value, if that can be done. The input grows until the filter fits.
pub(super) fn set(case: &mut Case, name: &str, value: f64) {
    let Case { input, layer, .. } = case;
    if let "A" | "B" = name {
        let mut parameters = layer.activation.parameters();
        if let Some(parameter) = parameters.get_mut(usize::from(name == "B")) {
            *parameter = value as f32;
            let list: Vec<_> = parameters.iter().map(f32::to_string).collect();
            let text = format!("{}:{}", layer.activation.name(), list.join(","));
            layer.activation = text.parse().unwrap_or(layer.activation);
        }
        return;
    }
    let (Padding::Sides(mut pad), Ok(count)) = (layer.pad, u16::try_from(value as i64)) else {
        return;
    };
    let count = usize::from(count);
    let mut outputs = [None; 2];
    match name {
        "PT" => pad[0] = count,
        "PL" => pad[1] = count,
        "PB" => pad[2] = count,
        "PR" => pad[3] = count,
        _ if count == 0 => return,
        "N" => input.n = count,
        "O" if layer.kind.has_maps() => layer.maps = count,
        "OG" if layer.kind.has_maps() => layer.maps = 4 * count,
        "G" if layer.kind.has_maps() => {
            (input.c, layer.maps) =
                (input.c / layer.groups * count, layer.maps / layer.groups * count);
            layer.groups = count;
        }
        "C" | "O" | "G" => input.c = count,
        "CG" | "OG" => input.c = 4 * count,
        "H" => input.h = count,
        "W" => input.w = count,
        "OH" => outputs[0] = Some(count),
        "OW" | "P" => outputs[1] = Some(count),
        "KH" => layer.size[0] = count,
        "KW" => layer.size[1] = count,
        "SH" => layer.stride[0] = count,
        "SW" => layer.stride[1] = count,
        "DH" => layer.dilation[0] = count,
        "DW" => layer.dilation[1] = count,
        _ => {}
    }
    layer.pad = Padding::Sides(pad);
    for (axis, side) in [&mut input.h, &mut input.w].into_iter().enumerate() {
        if layer.kind == Kind::Transposed {
            *side = outputs[axis].map_or(*side, |count| count.div_ceil(layer.stride[axis]));
            continue;
        }
        let reach = (outputs[axis].unwrap_or(1) - 1) * layer.stride[axis]
            + (layer.size[axis] - 1) * layer.dilation[axis]
            + 1;
        let least = reach.saturating_sub(pad[axis] + pad[axis + 2]).max(1);
        *side = if outputs[axis].is_some() { least } else { least.max(*side) };
    }
}
