//! Steps both ways through the invocation that wrote one output.

use std::sync::Arc;

use egui::{Label, Rect, RichText, ScrollArea, Slider, Ui, vec2};

use crate::compute::kernel::Role;
use crate::compute::shader::SourceLine;
use crate::debug::trace::{InvocationTrace, OperandElement, TraceEvent, TracedOutput, TracedSum};
use crate::draw::display::{Cells, number, theme};
use crate::math::op::Op;
use crate::math::statistics::peak;
use crate::math::tensor::{Index, Tensor};
use crate::ui::{ViewContext, icon, widgets};

/// Of the input or a filter, a side.
const MOST_CELLS: usize = 7;

#[derive(Default)]
pub(super) struct Stepper {
    traced: Option<Arc<TracedOutput>>,
    step: usize,
}

/// The latest load of one operand.
struct Load {
    elements: Vec<Index>,
    /// The input may be read by way of the im2col matrix.
    buffer: Role,
    byte: usize,
    is_of_this_step: bool,
}

impl Stepper {
    /// Gives the line of the present step.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        traced: &Arc<TracedOutput>,
    ) -> Option<SourceLine> {
        let trace = &traced.trace;
        let terms = trace.sum.iter().flat_map(|sum| &sum.terms);
        let first_wrong = terms.clone().find(|term| !term.is_right).filter(|_| !trace.is_right);
        let first_wrong = first_wrong.and_then(|term| term.step);
        let earlier = self.traced.replace(traced.clone());
        let is_another = earlier.is_none_or(|earlier| {
            (earlier.trace.output, earlier.trace.is_right, earlier.trace.steps.len())
                != (trace.output, trace.is_right, trace.steps.len())
        });
        if is_another {
            self.step = first_wrong.or(terms.clone().find_map(|term| term.step)).unwrap_or(0);
        }
        super::verdict(ui, trace.is_sound(), &summary(trace));
        let last = trace.steps.len().checked_sub(1)?;
        self.step = self.step.min(last);
        self.controls(ui, trace, first_wrong);

        ui.columns(3, |columns| {
            variables(&mut columns[0], trace, self.step);
            loads(&mut columns[1], cx, traced, self.step);
            match &trace.sum {
                Some(sum) => self.sum(&mut columns[2], sum, trace.is_right),
                None => {
                    drop(widgets::note(&mut columns[2], "This output is no plain sum of products."))
                }
            }
        });
        Some(trace.steps[self.step].line.clone())
    }

    /// To the next time that `line` runs, going round at the end.
    pub(super) fn run_to(&mut self, line: SourceLine) {
        let Some(steps) = self.traced.as_ref().map(|traced| &traced.trace.steps) else { return };
        let mut ahead = (1..=steps.len()).map(|later| (self.step + later) % steps.len());
        self.step = ahead.find(|&step| steps[step].line == line).unwrap_or(self.step);
    }

    fn controls(&mut self, ui: &mut Ui, trace: &InvocationTrace, first_wrong: Option<usize>) {
        let last = trace.steps.len() - 1;
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            if widgets::icon_button(ui, icon::PREVIOUS, "Step back").clicked() {
                self.step = self.step.saturating_sub(1);
            }
            if widgets::icon_button(ui, icon::NEXT, "Step forward").clicked() {
                self.step = last.min(self.step + 1);
            }
            ui.add_space(6.0);
            ui.spacing_mut().slider_width = (ui.available_width() - 240.0).max(60.0);
            widgets::rail(ui, "Step", Slider::new(&mut self.step, 0..=last));
            ui.add_space(6.0);
            let more = if trace.is_cut_short { "+" } else { "" };
            widgets::note(ui, format!("step {} of {}{more}", self.step + 1, last + 1));
            if let Some(wrong) = first_wrong {
                widgets::trailing(ui, |ui| {
                    if ui.button("First wrong term").clicked() {
                        self.step = wrong;
                    }
                });
            }
        });
    }

    /// Each term's running sum, beside the reference's. A click goes to its step.
    fn sum(&mut self, ui: &mut Ui, sum: &TracedSum, is_right: bool) {
        let colours = theme::colours(ui.ctx());
        let row = |cells: [String; 3]| format!("{:>4} {:>9} {:>9}", cells[0], cells[1], cells[2]);
        let text = |cells| RichText::new(row(cells)).font(egui::FontId::monospace(11.0));
        ui.label(text(["term", "sum", "reference"].map(String::from)).weak());
        if !is_right && !sum.missing.is_empty() {
            ui.colored_label(colours.bad, format!("{} terms are left out", sum.missing.len()));
        }
        let latest =
            sum.terms.iter().rposition(|term| term.step.is_some_and(|step| step <= self.step));
        ui.spacing_mut().item_spacing.y = 0.0;
        ui.spacing_mut().interact_size.y = 15.0;
        let count = (ui.available_height() / 15.0).max(1.0) as usize;
        let first = latest
            .unwrap_or(0)
            .saturating_sub(count / 2)
            .min(sum.terms.len().saturating_sub(count));
        for (i, term) in sum.terms.iter().enumerate().skip(first).take(count) {
            let sums = [term.sum, term.right_sum].map(|sum| number::significant(sum, 4));
            let colour = match (term.is_right || is_right, Some(i) <= latest) {
                (false, _) => colours.bad,
                (true, true) => colours.text,
                (true, false) => colours.weak,
            };
            let mut line =
                text([(i + 1).to_string(), sums[0].clone(), sums[1].clone()]).color(colour);
            if Some(i) == latest {
                line = line.background_color(colours.canvas.lerp_to_gamma(colours.accent, 0.28));
            }
            let label =
                ui.add(Label::new(line).extend().selectable(false).sense(egui::Sense::CLICK));
            if let Some(step) = term.step.filter(|_| label.clicked()) {
                self.step = step;
            }
            label.on_hover_text(term.to_string());
        }
    }
}

fn summary(trace: &InvocationTrace) -> String {
    let Some(invocation) = trace.invocation else {
        return "No invocation writes this output.".into();
    };
    let [value, reference] =
        [trace.value.into(), trace.reference].map(|v: f64| number::significant(v, 5));
    let beside = if trace.is_right {
        "as the reference does".into()
    } else {
        format!("and the reference is {reference}")
    };
    let luck = match trace.symptoms.first() {
        Some(symptom) => {
            format!(" But its workgroup has a {}.", symptom.kind.to_string().replace('-', " "))
        }
        None => String::new(),
    };
    format!("In the simulator, {invocation} gives {value}, {beside}.{luck}")
}

/// What the step did, and then the variables, the newest first.
fn variables(ui: &mut Ui, trace: &InvocationTrace, step: usize) {
    let colours = theme::colours(ui.ctx());
    ScrollArea::vertical().id_salt("variables").auto_shrink(false).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        let mut line = |text: String, colour| {
            let text = RichText::new(text).font(egui::FontId::monospace(11.0)).color(colour);
            ui.add(Label::new(text).truncate());
        };
        let events = &trace.steps[step].events;
        for event in events {
            line(event.to_string(), colours.text);
        }
        let is_set_now = |name: &str| {
            events
                .iter()
                .any(|event| matches!(event, TraceEvent::Set { name: set, .. } if set == name))
        };
        for (name, values) in
            trace.variables(step).into_iter().rev().filter(|(name, _)| !is_set_now(name))
        {
            line(TraceEvent::Set { name: name.into(), values }.to_string(), colours.weak);
        }
    });
}

/// The pixel and the weight of this step's term, or else those that were last loaded, each among its neighbours and in its buffer.
fn loads(ui: &mut Ui, cx: &mut ViewContext, traced: &TracedOutput, step: usize) {
    let colours = theme::colours(ui.ctx());
    let weights = traced.op.conv().map(|conv| (Role::Weights, &**conv.weights(), colours.filter));
    let operands = [Some((Role::Input, &traced.input, colours.input)), weights];
    ui.columns(2, |columns| {
        for (ui, (role, tensor, hue)) in columns.iter_mut().zip(operands.into_iter().flatten()) {
            let load = factor_of_term(traced, step, role);
            let Some(load) = load.or_else(|| latest_load(&traced.trace, step, role)) else {
                widgets::note(ui, format!("no {role} yet"));
                continue;
            };
            let at = load.elements[0];
            let hue = if load.is_of_this_step { hue } else { hue.gamma_multiply(0.55) };
            let title = match role {
                Role::Weights => format!("weight {}, {}, {}, {}", at.n, at.c, at.y, at.x),
                _ => format!("pixel {}, {}, {}", at.c, at.y, at.x),
            };
            ui.add(Label::new(RichText::new(title).small().color(hue)).truncate());
            neighbours(ui, role, tensor, &load.elements, hue);
            byte_in_buffer(ui, load.byte, traced.operand_bytes[&load.buffer], hue);
            if role == Role::Weights && load.is_of_this_step {
                cx.cursor.point_at_tap([at.y, at.x]);
            }
        }
    });
}

/// If the step makes a term. Another invocation may have loaded its factors, and long before.
fn factor_of_term(traced: &TracedOutput, step: usize, role: Role) -> Option<Load> {
    let terms = traced.trace.sum.as_ref()?.terms.iter().filter(|term| term.step == Some(step));
    let term = terms.min_by_key(|term| term.is_right)?;
    let (at, buffer, byte) = match role {
        Role::Weights => (term.weight?, role, term.bytes[1]),
        _ => (pixel_of(&traced.op, term.factor?)?, term.factor?.operand, term.bytes[0]),
    };
    Some(Load { elements: vec![at], buffer, byte, is_of_this_step: true })
}

/// The pixel that an element is, or that it stands for in the im2col matrix.
fn pixel_of(op: &Op, OperandElement { operand, at }: OperandElement) -> Option<Index> {
    match operand {
        Role::Input => Some(at),
        Role::Patches => {
            let (geometry, taps) = (op.geometry(), op.geometry().tap_count());
            let (y, x) = geometry.taps(at.y, at.x).nth(at.c % taps)?.source?;
            Some(Index::new(at.n, at.c / taps, y, x))
        }
        _ => None,
    }
}

fn latest_load(trace: &InvocationTrace, step: usize, role: Role) -> Option<Load> {
    (0..=step).rev().find_map(|earlier| {
        trace.steps[earlier].events.iter().rev().find_map(|event| {
            let TraceEvent::Access { elements, bytes, .. } = event else { return None };
            let own = elements.iter().filter(|element| element.operand == role);
            let elements: Vec<_> = own.map(|element| element.at).collect();
            (!elements.is_empty()).then(|| Load {
                elements,
                buffer: role,
                byte: bytes[0],
                is_of_this_step: earlier == step,
            })
        })
    })
}

/// A fixed block of the plane, so that the mark moves and the picture does not.
fn neighbours(ui: &mut Ui, role: Role, tensor: &Tensor, elements: &[Index], hue: egui::Color32) {
    let (at, shape, colours) = (elements[0], tensor.shape(), theme::colours(ui.ctx()));
    let (rows, columns) = (shape.h.min(MOST_CELLS), shape.w.min(MOST_CELLS));
    let top = (at.y / rows * rows).min(shape.h - rows);
    let left = (at.x / columns * columns).min(shape.w - columns);
    let side = (ui.available_width() / columns as f32)
        .min((ui.available_height() - 34.0) / rows as f32)
        .max(3.0);
    let (_, rect) = ui.allocate_space(vec2(columns as f32, rows as f32) * side);
    let cells = Cells { rect, rows, columns };
    let value = |y, x| tensor[Index { y: top + y, x: left + x, ..at }];
    let values = || (0..rows * columns).map(|i| value(i / columns, i % columns));
    let (peak, is_signed) = (peak(values()), role == Role::Weights || values().any(|it| it < 0.0));
    let fill = |value: f32| match is_signed {
        true => colours.signed_cell(value / peak),
        false => colours.shaded_cell(colours.input, value / peak),
    };
    cells.paint(ui.painter(), |y, x| Some((value(y, x), fill(value(y, x)))));
    for element in elements.iter().filter(|element| (element.n, element.c) == (at.n, at.c)) {
        if (top..top + rows).contains(&element.y) && (left..left + columns).contains(&element.x) {
            widgets::outline(ui.painter(), cells.cell(element.y - top, element.x - left), hue, 4.0);
        }
    }
}

fn byte_in_buffer(ui: &mut Ui, byte: usize, length: usize, hue: egui::Color32) {
    let (_, bar) = ui.allocate_space(vec2(ui.available_width(), 5.0));
    ui.painter().rect_filled(bar, 2, theme::colours(ui.ctx()).control);
    let centre = egui::pos2(bar.left() + bar.width() * byte as f32 / length as f32, bar.center().y);
    ui.painter().rect_filled(Rect::from_center_size(centre, vec2(3.0, 9.0)), 1, hue);
    ui.add(Label::new(RichText::new(format!("byte {byte}")).small().weak()).truncate());
}
