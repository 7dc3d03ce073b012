//! All that is known of one scalar in memory.

use egui::{RichText, Ui};

use crate::compute::engine::FlatId;
use crate::compute::gpu::GpuError;
use crate::compute::kernel::Role;
use crate::debug::memory::Subject;
use crate::math::layout::Slot;
use crate::math::tensor::Index;
use crate::ui::debug::tiles::exactly;
use crate::ui::query::Query;
use crate::ui::{ViewContext, widgets};

#[derive(Default)]
pub(super) struct Inspector {
    value: Query<(FlatId, usize), Result<Vec<f32>, GpuError>>,
}

impl Inspector {
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &ViewContext,
        subject: &Subject,
        address: usize,
    ) {
        let (slot, is_inside) = (subject.memory.locate(address), address < subject.flat.size());
        let title = match slot {
            Slot::Element(at) => widgets::sentence(super::words::parts(subject, at).join(", ")),
            Slot::Spare(_) => "Spare: it holds no element".into(),
            Slot::Gap if address < subject.memory.size() => {
                "A gap: it aligns the next stride".into()
            }
            Slot::Gap => "Past the end of this layout".into(),
        };
        widgets::heading(ui, &title);

        let (gpu, flat) = (cx.screen.gpu.clone(), subject.flat.clone());
        let read = move || gpu.scoped(|| flat.pick(&gpu, &[address]));
        let answer =
            is_inside.then(|| self.value.get(ui.ctx(), (subject.flat.id(), address), read));
        let value = match answer {
            None => "past the end of the buffer".into(),
            Some(Some(((_, of), Ok(values)))) if *of == address => exactly(values[0]),
            Some(_) => String::new(),
        };
        let byte = address * subject.element.1;
        let (texel, lane) = (address / 4, address % 4);
        let mut facts = vec![("Value", value)];
        if let Slot::Element(at) = slot {
            facts.extend(subject.global(at).map(|at| ("Index", name(subject, at))));
        }
        facts.push(("Byte", format!("{byte:#x} = {byte}")));
        facts.push(match subject.image {
            Some(image) => {
                let (x, row) = (texel % image.width, texel / image.width);
                let slice = image.depth.map(|_| format!(", {}", row / image.height));
                let (y, slice) = (row % image.height, slice.unwrap_or_default());
                ("Texel", format!("({x}, {y}{slice}), lane {lane}"))
            }
            None => ("Vector", format!("{texel}, lane {lane}")),
        });
        if let Slot::Element(at) | Slot::Spare(at) = slot {
            let [digits, numbers] = subject.memory.formula(at);
            let is_shifted = subject.global(at) != Some(at);
            facts.extend(is_shifted.then(|| ("In the band", format!("n {}, y {}", at.n, at.y))));
            facts.push(("Address", format!("{digits}\n= {numbers}\n= {address}")));
        }
        if let (Slot::Element(at), Some(tie)) = (slot, &subject.tie)
            && let Some(writer) = tie.writer(at)
        {
            let [group, local, global] = [writer.workgroup, writer.local, writer.global]
                .map(|[x, y, z]| format!("({x}, {y}, {z})"));
            facts.extend([
                ("Workgroup", group),
                ("Invocation", format!("{local} of it\n{global} globally")),
            ]);
        }
        ui.spacing_mut().interact_size.y = 14.0;
        let grid = egui::Grid::new("facts").num_columns(2).min_col_width(62.0).spacing([6.0, 3.0]);
        grid.show(ui, |ui| {
            for (label, fact) in facts {
                let top = egui::Layout::top_down(egui::Align::Min);
                ui.with_layout(top, |ui| ui.label(RichText::new(label).weak().size(12.0)));
                ui.add(egui::Label::new(RichText::new(fact).size(12.0)).wrap().selectable(true));
                ui.end_row();
            }
        });
    }
}

fn name(subject: &Subject, Index { n, c, y, x }: Index) -> String {
    match subject.role() {
        Some(Role::Weights) => format!("o {n}, c {c}, ky {y}, kx {x}"),
        Some(Role::Bias) => format!("o {n}"),
        _ if subject.taps() > 1 => format!("n {n}, y {y}, x {x}, {}", subject.channel_name(c)),
        _ => format!("n {n}, c {c}, y {y}, x {x}"),
    }
}
