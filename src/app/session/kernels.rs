//! The user's own kernels. A scene names them by path, and the engine gets the last good version.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Context;

use super::{Effect, Session};
use crate::base::progress::Progress;
use crate::base::worker::{Waker, Worker};
use crate::compute::kernel::Kernel;
use crate::debug::check::{Case, Failure, KernelWatcher, Vetted, Wanted, nearest_layer};
use crate::math::tensor::Shape;
use crate::model::evaluation::{Request, Rival};
use crate::model::scene::debugging::Tab;
use crate::model::scene::{Layer, LayerId, Scene, Shapes};

/// An editor's save is several changes in quick succession.
const SETTLING: Duration = Duration::from_millis(40);

/// How often files have changed, and what to vet.
type VetRequest = (usize, Vec<Wanted>);

pub struct Kernels {
    /// The path of convscope, for child processes.
    pub program: PathBuf,
    /// Those that the user has agreed to run.
    pub allowed: Vec<PathBuf>,
    waker: Waker,
    changes: Arc<AtomicUsize>,
    watcher: Option<Worker<VetRequest, Vec<Vetted>>>,
    sent: VetRequest,
    vetted: Vec<Vetted>,
}

impl Kernels {
    /// Kernels of `scene` that have been read were named on the command line, so they are allowed.
    pub fn new(waker: &Waker, program: PathBuf, scene: &mut Scene) -> Self {
        let named = scene.kernels_mut().filter(|kernel| matches!(kernel, Kernel::Described(_)));
        let allowed = named.filter_map(|kernel| kernel.path_mut().cloned()).collect();
        let (changes, sent, vetted) = Default::default();
        Self { program, allowed, waker: waker.clone(), changes, watcher: None, sent, vetted }
    }

    pub fn is_allowed(&self, path: &Path) -> bool {
        self.allowed.iter().any(|allowed| allowed == path)
    }

    pub fn allow(&mut self, path: &Path) {
        self.allowed.extend((!self.is_allowed(path)).then(|| path.to_owned()));
    }

    pub fn vetted(&self, path: &Path) -> Option<&Vetted> {
        self.vetted
            .iter()
            .filter(|vetted| vetted.wanted.0 == path)
            .min_by_key(|vetted| vetted.problem.is_none())
    }

    /// Whether some layer runs on another kernel than the file that `scene` names.
    pub(super) fn has_stand_in(&self, scene: &Scene) -> bool {
        scene.kernels().filter_map(Kernel::path).any(|path| {
            !self.is_allowed(path)
                || self.vetted(path).is_none_or(|vetted| vetted.problem.is_some())
        })
    }

    pub fn is_busy(&self) -> bool {
        self.watcher.as_ref().is_some_and(Worker::is_busy)
    }

    /// `request` with its kernels read. `auto` stands in for one that is not allowed or has never
    /// worked. `None` while one is being tried on its layer for the first time.
    pub fn resolve(&mut self, shapes: &Shapes, mut request: Request) -> Option<Request> {
        let mut scene = Arc::unwrap_or_clone(request.scene);
        let mut rival = match &request.focus.rival {
            Some(Rival::Kept(layers)) => Some(scene.rival(layers)),
            _ => None,
        };
        let scenes: Vec<_> = [&mut scene].into_iter().chain(&mut rival).collect();
        let layers: Vec<_> = scenes.iter().map(|scene| users_layers(scene, shapes)).collect();
        let wanted = layers.iter().flatten().map(|(_, _, wanted)| wanted);
        self.exchange(wanted.filter(|(path, _)| self.is_allowed(path)).cloned().collect());
        for (scene, layers) in scenes.into_iter().zip(layers) {
            for (id, layer, wanted) in layers {
                let vetted = self.vetted.iter().find(|vetted| vetted.wanted == wanted);
                let good = if self.is_allowed(&wanted.0) { vetted?.good.clone() } else { None };
                let layer = Layer { kernel: good.unwrap_or_default(), ..layer };
                scene.set_layer(id, layer, shapes).expect("any layer takes a kernel");
            }
            // A network runs once before the layers that its kernels are to be tried on are known.
            for kernel in scene.kernels_mut().filter(|kernel| matches!(kernel, Kernel::File(_))) {
                *kernel = Kernel::Auto;
            }
        }
        request.scene = Arc::new(scene);
        request.focus.rival = rival.map(|rival| Rival::Kept(rival.layers)).or(request.focus.rival);
        Some(request)
    }

    fn exchange(&mut self, wanted: Vec<Wanted>) {
        let request = (self.changes.load(Ordering::Relaxed), wanted);
        if request.1.is_empty() {
            // That also ends the watching.
            (self.watcher, self.sent, self.vetted) = (None, request, Vec::new());
            return;
        }
        let worker = self.watcher.get_or_insert_with(|| {
            let (changes, wake) = (self.changes.clone(), self.waker.callback());
            let mut watcher = KernelWatcher::new(self.program.clone(), move || {
                changes.fetch_add(1, Ordering::Relaxed);
                wake();
            });
            Worker::spawn(
                "kernels",
                self.waker.callback(),
                move |(_, wanted): VetRequest, mailbox| {
                    std::thread::sleep(SETTLING);
                    let progress =
                        Progress::watched(|_| !mailbox.should_stop(|(_, next)| *next != wanted));
                    watcher.vet(&wanted, &progress)
                },
            )
        });
        if request != self.sent {
            worker.send(request.clone());
            self.sent = request;
        }
        if let Some(vetted) = worker.take() {
            self.vetted = vetted;
            self.waker.wake();
        }
    }
}

fn users_layers(scene: &Scene, shapes: &Shapes) -> Vec<(LayerId, Layer, Wanted)> {
    let with_its_case = |(id, layer, input): (_, Layer, _)| {
        let path = layer.kernel.path()?.to_owned();
        let case = Case::new(&layer, input, scene.precision).with_any_values();
        Some((id, layer, (path, case)))
    };
    scene.layers_to_check(shapes).into_iter().filter_map(with_its_case).collect()
}

impl Session {
    /// Gives the selected layer the kernel at `path`, and changes the layer if that needs it.
    pub(super) fn open_kernel(&mut self, path: PathBuf) {
        let precision = self.scene.precision;
        // At launch the source is not open yet, and most are colour pictures.
        let usual = Shape::new(1, 3, 64, 64);
        let case =
            self.layer().map(|(layer, input)| Case::new(&layer, input.unwrap_or(usual), precision));
        let read = move |_: &Progress| {
            let kernel = Kernel::read(&path)?;
            Ok((case.and_then(|case| nearest_layer(&kernel, case, true)), kernel))
        };
        self.tasks.spawn("Opening", Effect::Edit, read, |session, (fitted, kernel)| {
            if let Err(error) = session.use_kernel(kernel, fitted) {
                session.complain(error);
            }
        });
    }

    fn use_kernel(&mut self, mut kernel: Kernel, fitted: Option<Case>) -> anyhow::Result<()> {
        let (name, precision) = (kernel.to_string(), self.scene.precision);
        if let Some(path) = kernel.path_mut() {
            self.kernels.allow(path);
        }
        let (layer, _) = self.layer().context("add a layer for the kernel to compute")?;
        let layer = Layer { kernel, ..layer };
        let fitted = fitted.filter(|case| *case != Case::new(&layer, case.input, precision));
        self.set_layer(self.controlled_layer(), layer.clone())?;
        // A trained layer stays what it is, and the kernel says why it cannot take it.
        if let Some((case, selected)) = fitted.zip(self.view.layer.hand_built()) {
            let fitted = Layer { kernel: layer.kernel, ..case.layer.clone() };
            self.replace_layers(|scene| {
                scene.layers[selected] = fitted;
                scene.precision = case.precision;
            });
            self.tell(format_args!("The layer is now one that {name} takes: {case}."));
        }
        self.view.show_tab(Tab::Kernel);
        Ok(())
    }

    pub(super) fn copy_kernel(&mut self, original: Kernel, path: PathBuf) {
        let precision = self.scene.precision;
        let write = move |_: &Progress| Ok(original.write_copy(&path, precision)?);
        self.tasks.spawn("Saving", Effect::Edit, write, Self::open_kernel);
    }

    /// The smallest layer on which `kernel` fails becomes the scene. Undo leads back.
    pub(super) fn open_failure(&mut self, kernel: Kernel, failure: Failure) {
        let folder = self.stills_folder();
        let write = move |_: &Progress| Ok(failure.scene(&kernel, &folder, "noise")?);
        self.tasks.spawn("Opening", Effect::Replace, write, |session, file| {
            // This scene has no file, so none can be saved over after an undo.
            let history = session.history.clone();
            session.begin(file, None);
            session.history = history;
        });
    }
}
