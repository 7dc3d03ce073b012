//! The memory view: a kernel's buffers as they lie on the GPU, beside the tensors that they hold.

mod cards;
mod controls;
mod finder;
mod inspector;
mod lanes;
mod lens;
mod logical;
mod matrix;
mod strip;
mod tint;
mod words;
mod writers;

use cards::Cards;
use egui::{Frame, Margin, Panel, Sense, Ui, vec2};
use finder::Finder;
use inspector::Inspector;
use lanes::Lanes;
use lens::{FoldedBuffer, Lens, natural_row};
use logical::Logical;
use matrix::{MatrixView, RULER};
use strip::Strip;
use writers::WriterSearch;

use super::keys;
use crate::compute::engine::Memory;
use crate::compute::graph::Node;
use crate::compute::kernel::{Kernel, Linked};
use crate::debug::inquiry::Loaded;
use crate::debug::memory::Subject;
use crate::draw::display::Screen;
use crate::math::layout::Slot;
use crate::math::tensor::Index;
use crate::model::evaluation::ViewData;
use crate::model::scene::debugging::Tint;
use crate::ui::export::FigureStart;
use crate::ui::{ViewContext, focus, widgets};

/// The selected map, and its pinned pixel.
type Pin = (usize, Option<[usize; 2]>);

pub(super) struct MemoryTab {
    cards: Cards,
    matrix: MatrixView,
    logical: Logical,
    inspector: Inspector,
    strip: Strip,
    lens: Lens,
    /// The buffer that the rest is about.
    name: String,
    hovered: Option<usize>,
    /// An address that was clicked or found, for as long as the pin stays where that left it.
    pinned: Option<(usize, Pin)>,
    /// The pin whose band was last turned to.
    followed: Option<[usize; 2]>,
    finder: Finder,
    /// The pass in which an address was found. The next one, which has its band, zooms in on it.
    found_in: Option<u64>,
    writers: WriterSearch,
    lanes: Lanes,
}

impl MemoryTab {
    pub(super) fn new(screen: &Screen) -> Self {
        let (cards, inspector, lens, name, hovered, pinned) = Default::default();
        let (followed, finder, found_in, writers, lanes) = Default::default();
        let (matrix, logical) = (MatrixView::new(screen), Logical::new(screen));
        Self {
            cards,
            matrix,
            logical,
            inspector,
            strip: Strip::default(),
            lens,
            name,
            hovered,
            pinned,
            followed,
            finder,
            found_in,
            writers,
            lanes,
        }
    }

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        dump: Option<&Loaded>,
    ) {
        let node = view_data.snapshot.graph.node(view_data.selected);
        let memory = view_data.snapshot.outputs[view_data.selected.0].memory.as_deref().zip(node);
        let mut subjects = Vec::new();
        if let Some((memory, node)) = memory {
            subjects = Subject::operands(memory, self.band(cx, view_data, memory), node);
        }
        let result = subjects.len().saturating_sub(1);
        subjects.extend(dump.map(|dump| Subject::dump(dump, node.map(|node| &node.op))));
        if subjects.is_empty() {
            return nothing_to_show(ui, cx, node);
        }

        let linked = (cx.explained(view_data), cx.cursor.tap());
        let named = subjects.iter().position(|other| other.name == cx.view.debug.memory.shown);
        let mut shown = named.unwrap_or(result);
        let cards = ui.horizontal(|ui| self.cards.show(ui, cx, (&subjects, shown), linked));
        if let Some(clicked) = cards.inner.filter(|&clicked| clicked != shown) {
            cx.view.debug.memory.turn_to(&subjects[clicked].name);
            shown = clicked;
        }
        let unknown_writers = subjects[shown].tie.as_mut().and_then(|tie| {
            let precision = view_data.snapshot.graph.precision;
            self.writers.complete(ui.ctx(), tie, precision, &cx.screen.gpu.target)
        });
        let own = &subjects[shown];
        if self.name != own.name {
            (self.name, self.lens, self.logical.zoom) =
                (own.name.clone(), Lens::default(), Default::default());
            (self.hovered, self.pinned, self.finder.error) = (None, None, None);
        }
        let (subject, misfit) = own.read_as(cx.view.debug.memory.read_as.as_ref());
        let warning = misfit.map(widgets::sentence);
        let warning =
            warning.or(unknown_writers.filter(|_| cx.view.debug.memory.tint.is_by_writer()));

        let limit = subject.flat.size().max(subject.memory.size());
        let pin = (cx.view.map, cx.view.pin);
        self.pinned.take_if(|&mut (address, of)| of != pin || address >= limit);
        let elements = subject.linked(linked);
        let central = elements.get(elements.len() / 2).map(|&at| subject.memory.address(at));
        let hovered = self.hovered.take();
        let focus = hovered.filter(|&address| address < limit);
        let focus = focus.or(self.pinned.map(|(address, _)| address)).or(central).unwrap_or(0);

        ui.add_space(2.0);
        let frame = Frame::new().inner_margin(Margin { left: 12, ..Margin::ZERO });
        let side = Panel::right("tensor").frame(frame).resizable(false);
        side.exact_size((ui.available_width() * 0.31).clamp(250.0, 560.0)).show(ui, |ui| {
            self.side(ui, cx, view_data, (&subject, memory), (&elements, focus));
        });
        let frame = Frame::new().inner_margin(Margin { right: 12, ..Margin::ZERO });
        egui::CentralPanel::default().frame(frame).show(ui, |ui| {
            let memory = memory.map(|(memory, _)| memory).filter(|_| own.name != "dump");
            self.page(ui, cx, view_data, [own, &subject], (memory, warning), (linked, focus));
        });
        if self.hovered != hovered {
            ui.ctx().request_repaint();
        }
    }

    /// The band in sight. It turns to a newly pinned pixel.
    fn band(&mut self, cx: &mut ViewContext, view_data: &ViewData, memory: &Memory) -> usize {
        let pin = cx.view.pin;
        let band = &mut cx.view.debug.memory.band;
        if let Some([y, x]) = pin.filter(|_| std::mem::replace(&mut self.followed, pin) != pin) {
            let at = Index::new(view_data.maps.image, 0, y, x);
            *band =
                memory.bands.iter().position(|part| part.band.local(at).is_some()).unwrap_or(*band);
        }
        *band = (*band).min(memory.bands.len() - 1);
        *band
    }

    fn page(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        [own, subject]: [&Subject; 2],
        (memory, warning): (Option<&Memory>, Option<String>),
        (linked, focus): (Linked, usize),
    ) {
        words::introduce(ui, subject);
        let has_writer = subject.tie.as_ref().is_some_and(|tie| tie.has_writers());
        let toolbar = ui.horizontal(|ui| {
            let settings = &mut cx.view.debug.memory;
            let problem = controls::toolbar(ui, settings, (own, subject), has_writer);
            (problem, widgets::flush_right(ui, |ui| keys::zoom(ui, cx)))
        });
        let ((problem, zoom), settings) = (toolbar.inner, &mut cx.view.debug.memory);
        if let Some(memory) = memory.filter(|memory| memory.bands.len() > 1) {
            ui.horizontal(|ui| controls::band(ui, &mut settings.band, memory));
        }
        if let Some(problem) = problem.or(warning) {
            ui.colored_label(ui.visuals().warn_fg_color, problem);
        }
        let tint = Some(settings.tint)
            .filter(|tint| has_writer || !tint.is_by_writer())
            .unwrap_or(Tint::Value);
        let row = settings.row.unwrap_or_else(|| natural_row(subject));
        self.lanes.show(ui, cx, view_data, subject);

        ui.add_space(4.0);
        let size = ui.available_size() - vec2(0.0, widgets::ROW_HEIGHT + Strip::HEIGHT + 11.0);
        let (_, mut area) = ui.allocate_space(size.max(vec2(90.0, 30.0)));
        let response = ui.interact(area, focus::picture(), Sense::click_and_drag());
        area.min += vec2(RULER, 4.0);
        let (page, response) =
            (FoldedBuffer::new(subject, row, area), response.accessible_name("Buffer"));
        let found = self.found_in.take_if(|pass| *pass < ui.ctx().cumulative_pass_nr());
        let zoom = zoom.or(found.map(|_| f32::INFINITY));
        if let Some(by) = zoom.or(response.double_clicked().then_some(f32::INFINITY)) {
            self.lens.magnify(by, &page);
            if by > 1.0 && (self.pinned.is_some() || !response.hovered()) {
                let address = self.pinned.map_or(focus, |(address, _)| address);
                self.lens.centre_on(address.min(subject.flat.size() - 1), &page);
            }
        }
        if let Some([down, right]) = focus::arrows(&response) {
            let by = down * page.folding.width as isize + right;
            let address = focus.saturating_add_signed(by).min(subject.flat.size() - 1);
            self.point_at(cx, view_data, subject, address, true);
            self.lens.reveal(address, &page);
        }
        self.lanes.frame(cx, &mut self.lens, &page);
        self.lens.navigate(&response, &page);
        let viewport = self.lens.viewport(&page);
        let is_clicked = response.clicked_by(egui::PointerButton::Primary);
        // A pointer that happens to lie on the buffer gives way to the keys.
        let pointer = response.hover_pos().filter(|_| is_clicked || !response.has_focus());
        let pointer = pointer.filter(|&pointer| viewport.screen.contains(pointer));
        match pointer.and_then(|pointer| viewport.address_at(page.folding, pointer)) {
            Some(address) => self.point_at(cx, view_data, subject, address, is_clicked),
            None if is_clicked => (self.pinned, cx.view.pin) = (None, None),
            None => {}
        }
        if is_clicked {
            response.surrender_focus();
        }

        let scale = self.cards.scale(subject);
        let start = FigureStart::here(ui);
        self.matrix.paint(ui, cx, (subject, scale, tint), &page, viewport);
        let painter = ui.painter_at(viewport.screen.expand(3.0));
        if self.lanes.are_shown() {
            self.lanes.paint(&painter, page.folding, viewport);
        } else {
            cards::paint_linked(&painter, (subject, page.folding), viewport, linked);
        }
        if focus < page.folding.len {
            widgets::outline(
                &painter,
                viewport.scalar(page.folding, focus),
                egui::Color32::WHITE,
                7.0,
            );
        }
        ui.horizontal(|ui| controls::legend(ui, cx, subject, self.cards.colour_bar(subject), tint));
        cx.offer_figure(
            "Buffer",
            start.of(format!("{} as {}", subject.name, subject.memory.layout())),
        );
        self.strip.show(ui, cx, subject, scale, focus);
    }

    fn side(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        (subject, memory): (&Subject, Option<(&Memory, &Node)>),
        (elements, focus): (&[Index], usize),
    ) {
        let element =
            if let Slot::Element(at) = subject.memory.locate(focus) { Some(at) } else { None };
        let (scale, height) =
            (self.cards.scale(subject), (ui.available_height() - 270.0).max(90.0));
        let start = FigureStart::here(ui);
        let pointed = self.logical.show(ui, cx, (subject, scale), (elements, element), height);
        cx.offer_figure("Tensor", start.of(subject.name.clone()));
        if let Some((at, is_clicked)) = pointed {
            self.point_at(cx, view_data, subject, subject.memory.address(at), is_clicked);
        }
        widgets::rule(ui);
        if let Some((subject, address)) = self.finder.show(ui, cx, subject, memory) {
            self.point_at(cx, view_data, &subject, address, true);
            self.found_in = Some(ui.ctx().cumulative_pass_nr());
            ui.ctx().request_repaint();
        }
        egui::ScrollArea::vertical().show(ui, |ui| self.inspector.show(ui, cx, subject, focus));
    }

    /// Moves the one cursor to the output that `address` goes into.
    fn point_at(
        &mut self,
        cx: &mut ViewContext,
        view_data: &ViewData,
        subject: &Subject,
        address: usize,
        pins: bool,
    ) {
        self.hovered = Some(address);
        if let Some((output, tap)) = subject.output(address, cx.explained(view_data)) {
            cx.cursor.point_at(output);
            if let Some(tap) = tap {
                cx.cursor.point_at_tap(tap);
            }
            if pins {
                let view = &mut cx.view;
                (view.image, view.map, view.pin) = (output.n, output.c, Some([output.y, output.x]));
            }
        }
        if pins {
            self.pinned = Some((address, (cx.view.map, cx.view.pin)));
        }
    }
}

fn nothing_to_show(ui: &mut Ui, cx: &mut ViewContext, node: Option<&Node>) {
    ui.add_space(ui.available_height() * 0.35);
    ui.vertical_centered(|ui| match node {
        None => drop(ui.weak("No kernel runs here. Add a layer with the + above, or select one.")),
        Some(node) if node.kernel == Kernel::Reference => {
            ui.weak("The reference runs on the CPU, so it has no buffers on the GPU.");
            if ui.button("Use auto").clicked() {
                cx.change_layer(|layer| layer.kernel = Kernel::Auto);
            }
        }
        Some(_) => {}
    });
}
