use egui::{Frame, Margin, Panel, Ui};

use super::debug::Debugger;
use super::explore::Explore;
use super::focus::Focus;
use super::learn::Learn;
use super::shell::{self, LayerBar, MenuBar, StatusBar};
use super::typeahead::Typeahead;
use super::{Launch, Session, query};
use crate::display::{Screen, theme};
use crate::gpu::{Checks, Gpu};
use crate::scene::Workspace;

pub struct App {
    focus: Focus,
    menu_bar: MenuBar,
    status_bar: StatusBar,
    layer_bar: LayerBar,
    explore: Explore,
    pub learn: Learn,
    debug: Debugger,
    pub session: Session,
}

impl App {
    /// # Panics
    /// If eframe does not run on wgpu.
    pub fn new(creation: &eframe::CreationContext, launch: Launch) -> Self {
        let state = creation.wgpu_render_state.as_ref().expect("eframe is built with wgpu alone");
        let gpu = Gpu::new(&state.adapter, state.device.clone(), state.queue.clone(), Checks::Off);
        let screen = Screen { gpu, renderer: state.renderer.clone() };
        theme::install(&creation.egui_ctx);
        creation.egui_ctx.add_plugin(Typeahead::default());
        Self {
            focus: Focus::default(),
            menu_bar: MenuBar::default(),
            status_bar: StatusBar::default(),
            layer_bar: LayerBar::new(&screen),
            explore: Explore::new(&screen),
            debug: Debugger::new(&screen),
            learn: Learn::default(),
            session: Session::new(&creation.egui_ctx, screen, launch),
        }
    }

    /// Whether the last frame was waiting for no other thread.
    pub fn is_settled(&self) -> bool {
        !query::was_busy(&self.session.ctx)
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let session = &mut self.session;
        session.begin_frame();
        let postponed = shell::take_events(session);

        let fill = theme::colours(ui.ctx()).panel;
        let bar = |margin: i8| Frame::new().fill(fill).inner_margin(Margin::symmetric(10, margin));
        Panel::top("menu")
            .frame(bar(6))
            .show(ui, |ui| self.menu_bar.show(ui, session, &self.learn));
        Panel::bottom("status").frame(bar(2)).show(ui, |ui| self.status_bar.show(ui, session));
        shell::problems(ui, session);
        // A lesson has a layer of its own.
        if session.view.workspace != Workspace::Learn {
            Panel::top("layers").frame(bar(6)).show(ui, |ui| self.layer_bar.show(ui, session));
        }
        session.keep_selection_in_range();
        let room = ui.available_rect_before_wrap();
        match session.view.workspace {
            Workspace::Explore => self.explore.show(ui, session),
            Workspace::Learn => self.learn.show(ui, session),
            Workspace::Debug => self.debug.show(ui, session),
        }
        shell::drop_target(ui.ctx(), room);
        session.show_path_field();
        session.show_tensor_picker();
        self.focus.end_frame(ui.ctx());
        session.end_frame();
        if let Some(postponed) = postponed {
            postponed.perform(session);
        }
    }
}
