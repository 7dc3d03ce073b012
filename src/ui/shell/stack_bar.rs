//! The source and the layers, as a row of cards to select, drag and add to.

use egui::text::{LayoutJob, TextFormat};
use egui::{Button, Response, RichText, Sense, Ui};

use super::source_card;
use crate::conv::Activation;
use crate::display::{number, theme};
use crate::scene::{Kind, Layer};
use crate::tensor::Shape;
use crate::ui::{Session, icon, widgets};

const HEIGHT: f32 = 40.0;

/// The place of the card that is being dragged.
struct Dragged(usize);

pub fn stack_bar(ui: &mut Ui, session: &mut Session) {
    let area = egui::ScrollArea::horizontal().scroll_source(
        egui::scroll_area::ScrollSource::MOUSE_WHEEL | egui::scroll_area::ScrollSource::SCROLL_BAR,
    );
    ui.style_mut().always_scroll_the_only_direction = true;
    area.show(ui, |ui| {
        ui.allocate_ui_with_layout(
            egui::vec2(ui.available_width(), HEIGHT),
            egui::Layout::left_to_right(egui::Align::Center),
            |ui| {
                ui.spacing_mut().item_spacing.x = 4.0;
                source(ui, session);
                let inputs = session.inputs();
                for i in 0..session.scene.layers.len() {
                    ui.weak(icon::RIGHT);
                    layer(ui, session, i, inputs.get(i).copied());
                }
                ui.weak(icon::RIGHT);
                add_button(ui, session, inputs.last().map_or(1, |shape| shape.c));
            },
        );
    });
}

fn card(ui: &mut Ui, title: RichText, details: RichText, selected: bool) -> Response {
    let mut job = LayoutJob::default();
    let style = ui.style().clone();
    title.font(theme::strong(12.0)).append_to(
        &mut job,
        &style,
        egui::FontSelection::Default,
        egui::Align::BOTTOM,
    );
    job.append("\n", 0.0, TextFormat::simple(theme::strong(12.0), egui::Color32::TRANSPARENT));
    details.small().append_to(&mut job, &style, egui::FontSelection::Default, egui::Align::BOTTOM);
    ui.spacing_mut().button_padding.x = 10.0;
    let button =
        Button::new(job).selected(selected).min_size(egui::vec2(0.0, HEIGHT)).corner_radius(7);
    ui.add(button.wrap_mode(egui::TextWrapMode::Extend).sense(Sense::click_and_drag()))
}

fn source(ui: &mut Ui, session: &mut Session) {
    let shape = session.input.status.frame.as_ref().map(|frame| frame.shape());
    let details = match shape.zip(session.input.status.full_size) {
        Some((shape, [h, w])) if [h, w] != [shape.h, shape.w] => {
            format!("{} · scaled from {h}×{w}", number::shape(shape))
        }
        Some((shape, _)) => number::shape(shape),
        None if session.input.is_opening() => "opening…".into(),
        None => "not available".into(),
    };
    let title: String = session.scene.source.title().chars().take(32).collect();
    let card = card(
        ui,
        RichText::new(format!("{title}  {}", icon::DOWN)),
        RichText::new(details).weak(),
        false,
    );
    widgets::popover(&card.accessible_name("Source"), 260.0, |ui| source_card::show(ui, session));
}

fn layer(ui: &mut Ui, session: &mut Session, i: usize, input: Option<Shape>) {
    let (layer, colours) = (&session.scene.layers[i], theme::colours(ui.ctx()));
    let selected = i == session.view.layer;
    let mut title = RichText::new(title(layer));
    let details = match input.map(|input| layer.output(input)) {
        _ if layer.bypassed => {
            title = title.strikethrough().weak();
            RichText::new("bypassed").weak()
        }
        Some(Ok(output)) if !has_problem(session, i) => {
            let colour = if selected { colours.text.gamma_multiply(0.8) } else { colours.weak };
            RichText::new([number::shape(output), costs(session, i)].concat()).color(colour)
        }
        Some(_) => RichText::new(format!("{} cannot run", icon::ALERT)).color(colours.bad),
        None => RichText::new("waiting for its input").weak(),
    };
    let card = card(ui, title, details, selected).accessible_name(format!("Layer {}", i + 1));
    if card.clicked() || card.drag_started() {
        session.view.layer = i;
    }
    card.dnd_set_drag_payload(Dragged(i));
    if let Some(dragged) = card.dnd_hover_payload::<Dragged>().filter(|dragged| dragged.0 != i) {
        let x = if dragged.0 < i { card.rect.right() + 3.0 } else { card.rect.left() - 3.0 };
        ui.painter().vline(x, card.rect.y_range(), (3.0, colours.accent));
    }
    if let Some(dragged) = card.dnd_release_payload::<Dragged>() {
        session.move_layer(dragged.0, i);
    }
}

fn has_problem(session: &Session, i: usize) -> bool {
    let latest = match &session.problem {
        Some(crate::showing::ShowError::Layer(problem)) => Some(problem),
        _ => session.showing.as_ref().and_then(|showing| showing.stack.problem.as_ref()),
    };
    latest.is_some_and(|problem| problem.layer == i)
}

fn title(layer: &Layer) -> String {
    let pair = |mark: &str, [y, x]: [usize; 2]| match (y, x) {
        (1, 1) => String::new(),
        _ if y == x => format!(" {mark}{y}"),
        _ => format!(" {mark}{y},{x}"),
    };
    let kind = match layer.kind {
        Kind::Conv if layer.groups > 1 => "Grouped",
        Kind::Conv => "Conv",
        Kind::Patches => "Patches",
        kind => kind.title(),
    };
    let dilation =
        if layer.kind.has_dilation() { pair("d", layer.dilation) } else { String::new() };
    let mut title =
        format!("{kind} {}×{}{}{dilation}", layer.size[0], layer.size[1], pair("s", layer.stride));
    if layer.kind.has_weights() && layer.activation != Activation::None {
        title += &format!(" · {}", layer.activation.title());
    }
    title
}

/// Parameters, operations and time, from the last run.
fn costs(session: &Session, i: usize) -> String {
    let costs = || {
        let showing = session.showing.as_ref()?;
        let id = *showing.stack.outputs.get(i)?;
        let op = &showing.snapshot.graph.node(id)?.op;
        let work = match op.conv() {
            Some(_) => format!(
                "{} params · {} MACs",
                number::count(op.parameters()),
                number::count(op.operations())
            ),
            None => format!("{} reads", number::count(op.operations())),
        };
        let time =
            showing.snapshot.outputs[id.0].time.map(|time| format!(" · {}", number::time(time)));
        Some(format!(" · {work}{}", time.unwrap_or_default()))
    };
    costs().unwrap_or_default()
}

fn add_button(ui: &mut Ui, session: &mut Session, channels: usize) {
    let button = Button::new(RichText::new(icon::ADD).size(15.0))
        .min_size(egui::vec2(HEIGHT, HEIGHT))
        .corner_radius(7);
    let button = ui.add(button).accessible_name("Add a layer").on_hover_text("Add a layer");
    egui::Popup::menu(&button).show(|ui| {
        let groups = (2..=channels).find(|&groups| channels.is_multiple_of(groups)).unwrap_or(1);
        let grouped = Layer {
            groups,
            maps: 8usize.next_multiple_of(groups),
            ..Layer::typical(Kind::Conv, channels)
        };
        let mut layers: Vec<_> = <Kind as strum::VariantArray>::VARIANTS
            .iter()
            .map(|&kind| (kind.title(), Layer::typical(kind, channels)))
            .collect();
        layers.insert(2, ("Grouped", grouped));
        for (title, layer) in layers {
            if ui.button(title).clicked() {
                session.view.layer = session.scene.layers.len();
                session.scene.layers.push(layer);
            }
        }
    });
}

impl Session {
    /// The moved layer stays selected.
    pub fn move_layer(&mut self, from: usize, to: usize) {
        if from.max(to) < self.scene.layers.len() {
            let layer = self.scene.layers.remove(from);
            self.scene.layers.insert(to, layer);
            self.view.layer = to;
        }
    }
}
