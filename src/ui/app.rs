use std::sync::Arc;

use egui::{Frame, Margin, Panel, Ui};

use super::context::Shared;
use super::debug::Debugger;
use super::dialog::Dialogs;
use super::explore::Explore;
use super::export::ExportDialog;
use super::focus::KeyboardFocus;
use super::gesture::GestureTracker;
use super::learn::Learn;
use super::preferences::Keeper;
use super::shell::{self, LayerBar, MenuBar, Starts, StatusBar};
use super::typeahead::Typeahead;
use super::{Failure, Launch, network, query};
use crate::app::session::{Command, Session};
use crate::base::worker::Waker;
use crate::compute::gpu::{Checks, Gpu};
use crate::draw::display::{Backgrounds, Screen, theme};
use crate::math::tensor::Index;
use crate::model::scene::Workspace;

/// How much large type magnifies Explore and Debug. A lesson lays its page out anew.
const LARGE_TYPE: f32 = 1.25;

pub struct App {
    preferences: Keeper,
    is_magnified: bool,
    focus: KeyboardFocus,
    gesture: GestureTracker,
    menu_bar: MenuBar,
    status_bar: StatusBar,
    layer_bar: LayerBar,
    starts: Starts,
    explore: Explore,
    pub learn: Learn,
    debug: Debugger,
    export: ExportDialog,
    shared: Shared,
    /// The session's threads hold it weakly. It keeps the GPU open, and a driver crashes if one of
    /// them closes that while the process ends.
    _context: Arc<egui::Context>,
}

impl App {
    /// # Panics
    /// If eframe does not run on wgpu.
    pub fn new(creation: &eframe::CreationContext, launch: Launch) -> Self {
        let state = creation.wgpu_render_state.as_ref().expect("eframe is built with wgpu alone");
        let gpu = Gpu::new(&state.adapter, state.device.clone(), state.queue.clone(), Checks::Off);
        let screen = Screen::new(gpu, state.target_format);
        theme::install(&creation.egui_ctx);
        creation.egui_ctx.add_plugin(Backgrounds::new(&screen));
        creation.egui_ctx.add_plugin(Typeahead::default());
        let context = Arc::new(creation.egui_ctx.clone());
        let weak = Arc::downgrade(&context);
        let waker = Waker::new(move || {
            if let Some(context) = weak.upgrade() {
                context.request_repaint();
            }
        });
        let preferences = Keeper::new(&creation.egui_ctx, &launch.start.data_folder);
        let mut session = Session::new(screen.gpu.clone(), waker, launch.start);
        // A draft that could not be read has said so.
        let is_restored = session.notice().is_none_or(|notice| !notice.is_error);
        if let Some(cause) = launch.after.filter(|_| is_restored).map(Failure::cause) {
            let text = format!("{cause}, so convscope has started again with your scene.");
            session.apply(Command::Complain(text));
        }
        Self {
            preferences,
            is_magnified: false,
            focus: KeyboardFocus::default(),
            gesture: GestureTracker::default(),
            menu_bar: MenuBar::default(),
            status_bar: StatusBar::default(),
            layer_bar: LayerBar::new(&screen),
            starts: Starts::new(&screen),
            explore: Explore::new(&screen),
            debug: Debugger::new(&screen),
            learn: Learn::default(),
            export: ExportDialog::new(state),
            _context: context,
            shared: Shared {
                session,
                screen,
                cursor: Default::default(),
                chrome: Default::default(),
                dialogs: Dialogs::new(launch.system_dialogs),
            },
        }
    }

    pub fn session(&self) -> &Session {
        &self.shared.session
    }

    pub fn apply(&mut self, command: Command) {
        self.shared.session.apply(command);
    }

    /// The output that the linked cursor is on.
    pub fn explained(&self) -> Option<Index> {
        let session = self.session();
        Some(self.shared.cursor.explained(session.view(), session.view_data()?))
    }

    pub fn has_dialog(&self) -> bool {
        self.shared.dialogs.is_open()
    }

    /// Takes in what other threads have finished. A lost GPU closes the window.
    pub fn receive(&mut self, ctx: &egui::Context) {
        self.shared.session.receive();
        if self.session().gpu().is_lost() {
            ctx.send_viewport_cmd(egui::ViewportCommand::Close);
        }
    }

    /// It comes on top of whatever zoom the user has chosen with the keys.
    fn follow_large_type(&mut self, ctx: &egui::Context) {
        let view = self.session().view();
        let is_wanted = view.lesson.large_type && view.workspace != Workspace::Learn;
        if std::mem::replace(&mut self.is_magnified, is_wanted) != is_wanted {
            let zoom = ctx.zoom_factor();
            ctx.set_zoom_factor(if is_wanted { zoom * LARGE_TYPE } else { zoom / LARGE_TYPE });
        }
    }

    fn panels(&mut self, ui: &mut Ui) {
        let ctx = ui.ctx().clone();
        let shared = &mut self.shared;
        let fill = theme::colours(&ctx).panel;
        let bar = |margin: i8| Frame::new().fill(fill).inner_margin(Margin::symmetric(10, margin));
        Panel::top("menu").frame(bar(6)).show(ui, |ui| {
            shared.run(&ctx, |cx| self.menu_bar.show(ui, cx, &self.learn));
        });
        Panel::bottom("status").frame(bar(2)).show(ui, |ui| {
            shared.run(&ctx, |cx| self.status_bar.show(ui, cx));
        });
        shared.run(&ctx, |cx| shell::problems(ui, cx));
        // A lesson has a layer of its own.
        if shared.session.view().workspace != Workspace::Learn {
            Panel::top("layers").frame(bar(6)).show(ui, |ui| {
                shared.run(&ctx, |cx| self.layer_bar.show(ui, cx, &mut self.starts));
            });
        }
        let room = ui.available_rect_before_wrap();
        shared.run(&ctx, |cx| match cx.view.workspace {
            Workspace::Explore => self.explore.show(ui, cx),
            Workspace::Learn => self.learn.show(ui, cx),
            Workspace::Debug => self.debug.show(ui, cx),
        });
        shell::drop_target(&ctx, room);
        shared.run(&ctx, |cx| {
            self.starts.show(cx);
            self.export.show(cx, &mut self.learn);
            cx.show_dialogs();
            network::pick_weights(cx);
        });
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let ctx = ui.ctx().clone();
        self.receive(&ctx);
        let postponed = self.shared.run(&ctx, shell::take_events);
        self.panels(ui);
        self.focus.end_frame(&ctx);
        self.preferences.follow(&ctx);
        self.follow_large_type(&ctx);

        if self.shared.cursor.settle() {
            ctx.request_repaint();
        }
        let explained = self.explained();
        self.shared.session.settle(self.gesture.end_frame(&ctx), explained);
        if let Some(postponed) = postponed {
            self.shared.run(&ctx, |cx| postponed.perform(cx));
        }
        if self.session().is_busy() {
            query::mark_busy(&ctx);
        }
    }
}
