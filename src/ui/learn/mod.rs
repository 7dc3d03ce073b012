//! Learn: the lesson's steps and settings, its figure, and the controls that play it.

mod exports;
mod panel;
mod player;
mod pointer;
mod quiz;
mod settings;
mod source;
mod syllabus;
mod teaching;
mod transport;
mod typing;

use std::sync::Arc;

use egui::accesskit::Role;
use egui::emath::TSTransform;
use egui::{CentralPanel, Frame as Border, Margin, Panel, Sense, Ui, WidgetInfo};

use player::Player;
use pointer::{FigureOnScreen, Pointer};
use quiz::Quiz;
use source::SourcePanel;
use syllabus::Syllabus;
pub(super) use transport::PlayerAction;
use typing::Typing;

use super::layer::gallery::Gallery;
use super::query::Query;
use super::{ViewContext, focus, widgets};
use crate::compute::engine::{Engine, RunMode};
use crate::draw::display::theme;
use crate::learn::{self, Exercise, Figure, Lesson, LessonError, Mistake, Page, Place, Worked};
use crate::math::tensor::Frame;
use crate::model::scene::{Bookmark, Cut};
use crate::source::Source;

/// The opacity of a figure that is out of date.
const FAINT: f32 = 0.15;

#[derive(Default)]
pub struct Learn {
    work: Query<(Place, Exercise, Still), Result<Arc<Worked>, LessonError>>,
    /// The last step that could be worked. It stays on screen until the next one is.
    shown: Option<Arc<Worked>>,
    /// The frame that a race or a question is about, while the source moves on.
    held: Option<Still>,
    /// The source on which the patch was last placed for the learner, and where.
    placed: Option<(Source, [f32; 2])>,
    /// How many times the race has been asked for again.
    rematches: usize,
    /// And not only the controls that the step is about.
    shows_all: bool,
    syllabus: Syllabus,
    player: Player,
    pointer: Pointer,
    source: SourcePanel,
    gallery: Gallery,
    quiz: Quiz,
    typing: Typing,
    /// Why the text of a lesson would not be drawn as it is written, if it would not.
    letters: Query<Arc<Lesson>, Option<Mistake>>,
    /// As last drawn.
    pub figure: Option<Figure>,
}

/// A frame that equals only its own clones, and a number that tells runs on it apart.
#[derive(Clone)]
struct Still(Frame, usize);

impl PartialEq for Still {
    fn eq(&self, other: &Self) -> bool {
        self.0.is(&other.0) && self.1 == other.1
    }
}

impl Learn {
    pub fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        self.take_keys(cx);
        self.place_the_patch(cx);
        if !cx.view.lesson.large_type {
            self.side_panel(ui, cx);
        }
        let bar = Border::new().fill(theme::colours(ui.ctx()).panel);
        Panel::bottom("player")
            .frame(bar.inner_margin(Margin::symmetric(12, 6)))
            .show(ui, |ui| self.transport(ui, cx));
        self.warn_of_letters(ui, cx);
        let problem = self.work(cx);
        if let Some(worked) = self.current(cx) {
            self.syllabus.mark_seen(cx, &worked.place);
        }
        let page = Page::new(ui.ctx().theme(), cx.view.lesson.large_type);
        CentralPanel::default()
            .frame(Border::new().fill(page.colours.canvas))
            .show(ui, |ui| self.draw(ui, cx, page, problem));
    }

    fn warn_of_letters(&mut self, ui: &mut Ui, cx: &ViewContext) {
        let lesson = Place::of(&cx.view.lesson).lesson;
        let checked = lesson.clone();
        let answer =
            self.letters.get(&cx.ctx, lesson.clone(), move || checked.check_letters().err());
        if let Some((_, Some(mistake))) = answer.filter(|(of, _)| *of == lesson) {
            let colours = theme::colours(ui.ctx());
            let bar = Border::new().fill(colours.panel).inner_margin(Margin::symmetric(12, 6));
            Panel::top("letters").frame(bar).show(ui, |ui| {
                ui.colored_label(colours.bad, format!("{mistake}."));
            });
        }
    }

    /// On each new source, unless somebody has chosen its place.
    fn place_the_patch(&mut self, cx: &mut ViewContext) {
        let (source, centre) = (&cx.session.scene().source, &mut cx.view.lesson.cut.centre);
        let is_new = self.placed.as_ref().is_none_or(|(last, _)| last != source);
        let is_ours = *centre == Cut::default().centre
            || self.placed.as_ref().is_some_and(|(_, placed)| placed == centre);
        if let Some(frame) = cx
            .session
            .input()
            .frame()
            .filter(|_| is_new && is_ours && !cx.session.input().is_opening())
        {
            *centre = learn::lively_centre(&frame);
            self.placed = Some((source.clone(), *centre));
        }
    }

    /// Asks for the step's numbers, and tells why there are none.
    fn work(&mut self, cx: &ViewContext) -> Option<String> {
        let (bookmark, gpu) = (&cx.view.lesson, cx.screen.gpu.clone());
        let place = Place::of(bookmark);
        let holds =
            cx.session.input().status.live && (bookmark.quiz || place.step().diagram.is_timed);
        let held = self.held.take().filter(|_| holds).map(|held| held.0);
        let frame = held.or(cx.session.input().frame())?;
        let exercise = place.exercise(bookmark, cx.session.scene().precision, frame.shape());
        let still = self.held.insert(Still(frame.clone(), self.rematches)).clone();
        let key = (place.clone(), exercise.clone(), still);
        let work = move || {
            Worked::new(&mut Engine::new(gpu, RunMode::Once), &place, exercise, &frame)
                .map(Arc::new)
        };
        match self.work.get(&cx.ctx, key, work)? {
            (_, Ok(worked)) => self.shown = Some(worked.clone()),
            (_, Err(error)) => return Some(widgets::sentence(error)),
        }
        None
    }

    /// The numbers of the step that the bookmark is at, once they are in.
    fn current(&self, cx: &ViewContext) -> Option<Arc<Worked>> {
        self.shown.clone().filter(|worked| worked.place == Place::of(&cx.view.lesson))
    }

    fn draw(&mut self, ui: &mut Ui, cx: &mut ViewContext, page: Page, problem: Option<String>) {
        let (_, area) = ui.allocate_space(ui.available_size());
        let response = ui.interact(area.shrink(6.0), focus::picture(), Sense::click_and_drag());
        let (colours, is_current) = (theme::colours(ui.ctx()), self.current(cx).is_some());
        let is_racing = Place::of(&cx.view.lesson).step().diagram.is_timed && self.work.is_busy();
        // The step before fades, if this one keeps the learner waiting.
        let waited = ui.ctx().animate_bool_with_time(response.id, !is_current, 0.6);
        let is_slow = !is_current && waited == 1.0 && self.work.is_busy();
        let note = problem
            .map(|text| (text, colours.bad))
            .or(is_racing.then(|| ("Timing the kernels…".into(), colours.text)))
            .or(is_slow.then(|| ("Working out this step…".into(), colours.text)));
        let mut painter = ui.painter_at(area);
        painter.multiply_opacity(match note {
            Some(_) => FAINT,
            None if is_current => 1.0,
            None => (1.0 - waited * waited).max(FAINT),
        });
        let (page, scale) = page.filling(area.size());
        let to_screen = TSTransform::new(area.min.to_vec2(), scale);

        if let Some(worked) = self.shown.clone() {
            let pointed = self.figure.as_ref().filter(|_| is_current).and_then(|figure| {
                let target =
                    FigureOnScreen { response: &response, to_screen, figure, worked: &worked };
                self.typing.show(cx, target, self.pointer.keyed);
                self.pointer.follow(target, &mut cx.view.lesson, &mut self.player, self.source.ink)
            });
            let bookmark = &mut cx.view.lesson;
            if is_current {
                self.advance(ui.ctx(), bookmark, worked.beats(), pointed.is_some());
            }
            let question = self.quiz.question(bookmark);
            // A step that is on its way out must not show the answers that it was hiding.
            let asks = self.quiz.is_asking(bookmark)
                || question.is_some()
                || (!is_current && !worked.tasks.is_empty());
            let question = question.filter(|_| is_current);
            let is_open = |it: &usize| worked.place.tries_left(bookmark, *it) > 0;
            let hints = question
                .filter(is_open)
                .and_then(|it| worked.place.attempt(bookmark, it))
                .is_some();
            let page = Page { asks, question: question.unwrap_or(0), hints, ..page };
            let figure = worked.figure(&page, self.player.moment, pointed.filter(|_| !page.asks));
            figure.paint(&painter, to_screen);
            if let Some(cell) = self.pointer.keyed.and_then(|point| figure.cell_at(point)) {
                let ring = (2.0, colours.accent);
                painter.rect_stroke(to_screen * cell.rect, 5, ring, egui::StrokeKind::Outside);
            }
            // The controls were drawn for the figure before.
            if self.figure.as_ref().is_none_or(|before| before.marks != figure.marks) {
                ui.ctx().request_repaint();
            }
            self.figure = Some(figure);
        }
        response.widget_info(|| {
            let words = self.figure.as_ref().map(|figure| {
                [&*figure.caption, &figure.origin, &figure.working, &figure.hint].join(" ")
            });
            WidgetInfo::labeled(Role::Image, true, format!("Figure: {}", words.unwrap_or_default()))
        });
        if let Some((text, colour)) = note {
            over_the_figure(ui, area, text, colour);
        }
    }

    fn advance(
        &mut self,
        ctx: &egui::Context,
        bookmark: &mut Bookmark,
        beats: usize,
        is_held: bool,
    ) {
        // Numbers that are about to be replaced may have fewer beats than the next ones.
        if !self.work.is_busy() {
            bookmark.time = bookmark.time.max(0.0).min(beats as f32);
        }
        self.player.advance(ctx, bookmark, beats, is_held);
        // A scene that was saved with its question answered asks the next one.
        if bookmark.quiz && self.quiz.is_asking(bookmark) && !self.player.moment.is_pending() {
            self.ask(bookmark, beats);
            ctx.request_repaint();
        }
    }
}

fn over_the_figure(ui: &Ui, area: egui::Rect, text: String, colour: egui::Color32) {
    let note = egui::Area::new(egui::Id::unique("lesson note")).interactable(false);
    note.pivot(egui::Align2::CENTER_CENTER).fixed_pos(area.center()).show(ui.ctx(), |ui| {
        Border::popup(ui.style()).inner_margin(14).show(ui, |ui| {
            ui.set_max_width(480.0);
            ui.colored_label(colour, text);
        });
    });
}
