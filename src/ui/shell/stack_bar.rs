//! The source and the layers, as a row of cards to select, drag and add to.

use egui::scroll_area::ScrollSource;
use egui::text::{LayoutJob, TextFormat};
use egui::{Button, Response, RichText, Sense, Ui};

use super::{Starts, source_card};
use crate::app::session::Command;
use crate::draw::display::{Screen, number, theme};
use crate::math::tensor::Shape;
use crate::model::scene::{Kind, Layer, LayerId};
use crate::ui::layer::divisors;
use crate::ui::network::{NetworkBar, short_name};
use crate::ui::{ViewContext, focus, icon, widgets};

pub(crate) const HEIGHT: f32 = 40.0;
/// About the width of a card with all its details.
const FULL_CARD: f32 = 295.0;

/// The place of the card that is being dragged.
struct Dragged(usize);

/// The source, the model's graph if there is one, and the hand-built layers.
pub(crate) struct LayerBar {
    model: NetworkBar,
}

impl LayerBar {
    pub(crate) fn new(screen: &Screen) -> Self {
        Self { model: NetworkBar::new(screen) }
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, starts: &mut Starts) {
        if cx.session.scene().network.is_none() {
            ui.horizontal(|ui| {
                let room = egui::vec2(widgets::room_before_flush(ui), HEIGHT);
                ui.allocate_ui(room, |ui| stack(ui, cx, source));
                widgets::flush_right(ui, |ui| starts.button(ui, cx));
            });
            return;
        }
        self.model.show(ui, cx);
        if !cx.session.scene().layers.is_empty() {
            stack(ui, cx, followed_layer);
        }
    }
}

fn stack(ui: &mut Ui, cx: &mut ViewContext, first_card: fn(&mut Ui, &mut ViewContext)) {
    let (inputs, count) = (cx.session.inputs(), cx.session.scene().layers.len());
    let room = ui.available_width() - HEIGHT - 28.0;
    // When the cards would not fit, only the selected one spells out its costs.
    let is_crowded = (count as f32 + 0.7) * FULL_CARD > room;
    ui.style_mut().always_scroll_the_only_direction = true;
    ui.allocate_ui_with_layout(
        egui::vec2(ui.available_width(), HEIGHT),
        egui::Layout::left_to_right(egui::Align::Center),
        |ui| {
            ui.spacing_mut().item_spacing.x = 0.0;
            egui::ScrollArea::horizontal()
                .max_width(room)
                .scroll_source(ScrollSource::MOUSE_WHEEL | ScrollSource::SCROLL_BAR)
                .show(ui, |ui| {
                    first_card(ui, cx);
                    for i in 0..count {
                        arrow(ui);
                        layer(ui, cx, i, inputs.get(i).copied(), is_crowded);
                    }
                    focus::scroll_into_view(ui);
                });
            arrow(ui);
            add_button(ui, cx);
        },
    );
}

fn arrow(ui: &mut Ui) {
    let (_, gap) = ui.allocate_space(egui::vec2(20.0, HEIGHT));
    let points =
        [[-2.0, -4.0], [2.0, 0.0], [-2.0, 4.0]].map(|to| gap.center() + egui::Vec2::from(to));
    ui.painter().line(points.into(), (1.2, theme::colours(ui.ctx()).weak));
}

pub(crate) fn card(ui: &mut Ui, title: RichText, details: RichText, selected: bool) -> Response {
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

pub(crate) fn source(ui: &mut Ui, cx: &mut ViewContext) {
    let shape = cx.session.input().status.frame.as_ref().map(|frame| frame.shape());
    let details = match shape.zip(cx.session.input().status.full_size) {
        Some((shape, [h, w])) if [h, w] != [shape.h, shape.w] => {
            let is_cropped = cx.session.input().status.surround.is_some();
            let done = if is_cropped { "cropped" } else { "scaled" };
            format!("{} · {done} from {h}×{w}", number::shape(shape))
        }
        Some((shape, _)) => number::shape(shape),
        None if cx.session.input().is_opening() => "opening…".into(),
        None => "not available".into(),
    };
    let title: String = cx.session.scene().source.title().chars().take(32).collect();
    let card = card(
        ui,
        RichText::new(format!("{title}  {}", icon::DOWN)),
        RichText::new(details).weak(),
        false,
    );
    widgets::popover(&card.accessible_name("Source"), 260.0, |ui| source_card::show(ui, cx));
}

fn followed_layer(ui: &mut Ui, cx: &mut ViewContext) {
    let Some(graph) = cx.session.shapes().graph else { return };
    let followed = cx.session.scene().followed_layer(&graph.network).ok();
    let name = followed.map_or("a missing layer", |layer| &graph.network.layers[layer].title);
    let shape =
        cx.session.inputs().first().map_or("not available".into(), |&shape| number::shape(shape));
    let title = RichText::new(format!("After {}", short_name(name, 28)));
    let card =
        card(ui, title, RichText::new(shape).weak(), false).accessible_name("Followed layer");
    if let Some(layer) = followed.filter(|_| card.clicked()) {
        cx.send(Command::SelectLayer(LayerId::Trained(layer)));
    }
}

fn layer(ui: &mut Ui, cx: &mut ViewContext, i: usize, input: Option<Shape>, is_crowded: bool) {
    let (layer, colours) = (&cx.session.scene().layers[i], theme::colours(ui.ctx()));
    let selected = cx.view.layer == LayerId::HandBuilt(i);
    let (costs, is_brief) = (costs(cx, i), is_crowded && !selected);
    let mut title = RichText::new(layer.title());
    let details = match input.map(|input| layer.output(input)) {
        _ if layer.bypassed => {
            title = title.strikethrough().weak();
            RichText::new("bypassed").weak()
        }
        Some(Ok(output)) if !has_problem(cx, i) => {
            let colour = if selected { colours.text.gamma_multiply(0.8) } else { colours.weak };
            let parts = [Some(number::shape(output)), costs.clone().filter(|_| !is_brief)];
            RichText::new(parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")).color(colour)
        }
        Some(_) => RichText::new(format!("{} cannot run", icon::ALERT)).color(colours.bad),
        None => RichText::new("waiting for its input").weak(),
    };
    let card = card(ui, title, details, selected).accessible_name(format!("Layer {}", i + 1));
    let card = costs.filter(|_| is_brief).into_iter().fold(card, Response::on_hover_text);
    let last_selected = ui.scope_id().with("selected");
    if selected
        && ui.data_mut(|data| std::mem::replace(data.get_temp_mut_or(last_selected, i), i)) != i
    {
        card.scroll_to_me(None);
    }
    if card.clicked() {
        cx.view.layer = LayerId::HandBuilt(i);
    }
    card.dnd_set_drag_payload(Dragged(i));
    if let Some(dragged) = card.dnd_hover_payload::<Dragged>().filter(|dragged| dragged.0 != i) {
        let x = if dragged.0 < i { card.rect.right() + 3.0 } else { card.rect.left() - 3.0 };
        ui.painter().vline(x, card.rect.y_range(), (3.0, colours.accent));
    }
    if let Some(dragged) = card.dnd_release_payload::<Dragged>() {
        cx.send(Command::MoveLayer { from: dragged.0, to: i });
    }
}

fn has_problem(cx: &ViewContext, i: usize) -> bool {
    let latest = match cx.session.problem() {
        Some(crate::model::evaluation::ShowError::Layer(problem)) => Some(problem),
        _ => cx.session.view_data().and_then(|view_data| view_data.graph.problem.as_ref()),
    };
    latest.is_some_and(|problem| problem.layer == i)
}

/// Parameters, operations and time, from the last run.
fn costs(cx: &ViewContext, i: usize) -> Option<String> {
    let view_data = cx.session.view_data().filter(|_| !cx.session.is_stale())?;
    let id = view_data.graph.home(view_data.graph.position(LayerId::HandBuilt(i))?)?;
    let op = &view_data.snapshot.graph.node(id)?.op;
    let work = match op.conv() {
        Some(_) => format!(
            "{} params · {} MACs",
            number::count(op.parameters()),
            number::count(op.operations())
        ),
        None => format!("{} reads", number::count(op.operations())),
    };
    let time =
        view_data.snapshot.outputs[id.0].time.map(|time| format!(" · {}", number::time(time)));
    Some(work + &time.unwrap_or_default())
}

pub(crate) fn add_button(ui: &mut Ui, cx: &mut ViewContext) {
    let channels = cx.session.input_of_a_new_layer().map_or(1, |shape| shape.c);
    let button = Button::new(RichText::new(icon::ADD).size(15.0))
        .min_size(egui::vec2(HEIGHT, HEIGHT))
        .corner_radius(7);
    let button = ui.add(button).accessible_name("Add a layer").on_hover_text("Add a layer");
    egui::Popup::menu(&button).show(|ui| {
        let groups = divisors(channels).nth(1).unwrap_or(1);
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
                cx.send(Command::AddLayer(Box::new(layer)));
            }
        }
    });
}
