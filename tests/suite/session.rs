//! A session with no window: commands in, results out.

use std::sync::mpsc;
use std::time::Duration;

use convscope::app::session::{Command, Gesture, Session, Stale, Start};
use convscope::base::worker::Waker;
use convscope::model::scene::{Kind, Layer, LayerId, Scene, SceneFile};
use tempfile::TempDir;

struct Headless {
    session: Session,
    woken: mpsc::Receiver<()>,
    folder: TempDir,
}

impl Headless {
    fn on(source: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let scene = SceneFile { scene: Scene::of(source.parse().unwrap()), ..SceneFile::default() };
        let start =
            Start { scene: Some(scene), data_folder: folder.path().into(), ..Start::default() };
        let (wake, woken) = mpsc::channel();
        let waker = Waker::new(move || _ = wake.send(()));
        let mut headless =
            Self { session: Session::new(crate::fixture::gpu(), waker, start), woken, folder };
        headless.wait();
        headless
    }

    fn frame(&mut self, gesture: Gesture) {
        self.session.receive();
        self.session.settle(gesture, None);
    }

    /// It sleeps until it is woken, so a thread that finishes in silence fails the test.
    fn wait(&mut self) {
        self.frame(Gesture::None);
        while self.session.is_busy() {
            self.woken.recv_timeout(Duration::from_secs(120)).expect("nothing woke the session");
            self.frame(Gesture::None);
        }
    }

    fn set_stride(&mut self, stride: usize) {
        let layer = Layer { stride: [stride; 2], ..self.session.scene().layers[0].clone() };
        self.session.apply(Command::SetLayer(LayerId::HandBuilt(0), Box::new(layer)));
    }
}

#[test]
fn a_gesture_is_one_step_of_undo_and_cancelled_typing_is_none() {
    let mut headless = Headless::on("pattern:edge");
    let first = headless.session.scene().clone();
    for stride in 2..5 {
        headless.set_stride(stride);
        headless.frame(Gesture::Dragging);
    }
    headless.wait();
    let dragged = headless.session.scene().clone();
    headless.set_stride(7);
    headless.frame(Gesture::Typing);
    headless.frame(Gesture::TypingCancelled);
    assert_eq!(*headless.session.scene(), dragged);
    headless.session.apply(Command::Undo);
    assert_eq!(*headless.session.scene(), first);
    assert!(!headless.session.history().can_undo());
}

#[test]
fn after_any_commands_a_result_is_of_the_scene_as_it_is() {
    let mut headless = Headless::on("pattern:edge");
    let mut rng = fastrand::Rng::with_seed(13);
    let saved = headless.folder.path().join("s.convscope");
    for _ in 0..60 {
        let count = headless.session.scene().layers.len();
        let command = match rng.usize(..8) {
            0 | 1 => Command::AddLayer(Box::new(Layer::typical(Kind::Depthwise, 1))),
            2 => Command::RemoveLayer(rng.usize(..=count)),
            3 => Command::MoveLayer { from: rng.usize(..=count), to: rng.usize(..=count) },
            4 => Command::SetResize(Some([rng.usize(4..20), rng.usize(4..20)])),
            5 => Command::Undo,
            6 => Command::SaveAs(saved.clone()),
            _ => Command::Begin(Box::new(SceneFile {
                scene: Scene::of("pattern:impulse".parse().unwrap()),
                ..SceneFile::default()
            })),
        };
        headless.session.apply(command);
        for has_waited in [false, true] {
            if has_waited {
                headless.wait();
            }
            let scene = headless.session.scene();
            match headless.session.result() {
                Ok(result) => {
                    let shape = result.request.frame.shape();
                    assert_eq!(*result.request.scene, *scene);
                    assert!(scene.resize.is_none_or(|size| size == [shape.h, shape.w]));
                }
                Err(stale) => assert!(stale == Stale::Computing && !has_waited, "{stale}"),
            }
        }
    }
}
