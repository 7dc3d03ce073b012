//! The selected map's histogram. With an activation it is of the sums, under the activation's curve.

use egui::{Align2, Mesh, Rect, Sense, Ui, pos2, remap, vec2};

use crate::draw::display::number::{self, percent};
use crate::draw::display::theme;
use crate::math::conv::Activation;
use crate::model::evaluation::{Distribution, ViewData};
use crate::ui::widgets;

pub(super) fn show(ui: &mut Ui, view_data: &ViewData) {
    let Distribution { histogram, activation, flattened, .. } = &view_data.distribution;
    let (map, colours) =
        (view_data.request.focus.map.min(view_data.maps.shape().c - 1), theme::colours(ui.ctx()));
    let summary = view_data.maps.summaries[map];
    ui.horizontal(|ui| {
        let what = if *activation == Activation::None { "Values" } else { "Sums" };
        widgets::heading(ui, &format!("{what} of map {map}"));
        let facts = match (flattened, activation) {
            _ if summary.odd > 0 => format!("{} NaN or infinite", summary.odd),
            (Some([below, _]), Activation::Relu | Activation::HardSwish { .. }) => {
                format!("{} zeroed", percent(*below))
            }
            (Some([below, above]), Activation::Relu6) => {
                format!("{} zeroed, {} clipped", percent(*below), percent(*above))
            }
            (Some([below, above]), _) => format!("{} clipped", percent(below + above)),
            (None, activation) if *activation != Activation::None => "before the activation".into(),
            (None, _) => format!(
                "mean {} · rms {}",
                number::significant(summary.mean, 2),
                number::significant(summary.rms, 2)
            ),
        };
        let facts = egui::RichText::new(facts).small().weak();
        widgets::trailing(ui, |ui| ui.add(egui::Label::new(facts).truncate()));
    });

    if histogram.total() == 0 {
        return;
    }
    let height = ui.available_height().clamp(48.0, 220.0);
    let (area, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::hover());
    response
        .on_hover_text("Bars grow with the square root of their count, so that rare values show.");
    let (plot, painter) = (area.with_max_y(area.bottom() - 15.0), ui.painter());
    let (low, high) = histogram.range.clone().into_inner();
    let value_at =
        |share: f32| f64::from(low) + (f64::from(high) - f64::from(low)) * f64::from(share);

    let (mut bars, tallest) =
        (Mesh::default(), histogram.bins.iter().copied().max().unwrap_or(0).max(1) as f32);
    for (i, &count) in histogram.bins.iter().enumerate().filter(|(_, count)| **count > 0) {
        let [left, right] = [i, i + 1].map(|edge| edge as f32 / histogram.bins.len() as f32);
        let is_flat = flattened.is_some()
            && activation.apply(value_at(left)) == activation.apply(value_at(right));
        let top = plot.bottom() - (plot.height() * (count as f32 / tallest).sqrt()).max(1.0);
        let bar = Rect::from_min_max(
            pos2(plot.lerp_inside([left, 0.0]).x, top),
            plot.lerp_inside([right, 1.0]),
        );
        let fill = match value_at((left + right) / 2.0) < 0.0 {
            _ if is_flat => colours.canvas.lerp_to_gamma(colours.weak, 0.55),
            true => colours.negative(),
            false => colours.positive(),
        };
        bars.add_colored_rect(bar, fill);
    }
    painter.add(bars);
    painter.hline(plot.x_range(), plot.bottom(), (1.0, colours.hovered));

    let label = |x: f32, align: Align2, text: String| {
        painter.text(pos2(x, plot.bottom() + 2.0), align, text, theme::regular(10.5), colours.weak)
    };
    let [left, right] = number::ends([low, high], 3);
    let ends =
        [label(plot.left(), Align2::LEFT_TOP, left), label(plot.right(), Align2::RIGHT_TOP, right)];
    let zero =
        plot.lerp_inside([(f64::from(low) / (f64::from(low) - f64::from(high))) as f32, 0.0]).x;
    if low < 0.0 && high > 0.0 && ends[0].right() + 8.0 < zero && zero < ends[1].left() - 8.0 {
        label(zero, Align2::CENTER_TOP, "0".into());
    }

    if *activation != Activation::None && low < high {
        let curve: Vec<_> = (0..=96)
            .map(|i| i as f32 / 96.0)
            .map(|share| (share, activation.apply(value_at(share))))
            .collect();
        let (least, most) = curve
            .iter()
            .fold((0.0, 1e-30), |(least, most), &(_, value)| (value.min(least), value.max(most)));
        let point = |&(share, value): &(f32, f64)| {
            plot.shrink(1.0).lerp_inside([share, remap(value, least..=most, 1.0..=0.0) as f32])
        };
        painter.line(curve.iter().map(point).collect(), (1.8, colours.output));
        painter.text(
            plot.left_top(),
            Align2::LEFT_TOP,
            activation.title(),
            theme::regular(11.0),
            colours.output,
        );
    }
}
