//! Whatever goes wrong around the window, it says so and the scene is not lost.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use convscope::app::session::{Command, Start};
use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::gpu::GpuError;
use convscope::model::scene::{Scene, SceneFile};
use convscope::ui::{Failure, Launch, Restart};
use egui::{Key, Modifiers};
use tempfile::TempDir;

use super::harness::Window;
use crate::cli::convscope;

fn edited() -> Window {
    let mut window = Window::on("pattern:impulse");
    window.set("Dilation", 5.0);
    window
}

/// Closes it, and gives its folder and its scene.
fn close(window: Window) -> (Arc<TempDir>, Scene) {
    (window.folder.clone(), window.session().scene().clone())
}

fn drafts(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.join("data/drafts")).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| SceneFile::is_at(path)).collect()
}

#[test]
fn a_lost_gpu_closes_the_window_and_the_next_has_the_scene_but_not_for_ever() {
    // It has no edits, so only the loss is a reason to keep it.
    let mut window = Window::on("pattern:impulse");
    let gpu = window.session().gpu().clone();
    gpu.device.destroy();
    drop(gpu.device.poll(wgpu::PollType::wait_indefinitely()));
    let job = Job::new(
        window.view_data().snapshot.graph.as_ref().clone(),
        window.view_data().request.frame.clone(),
    );
    let failed = Engine::new(gpu.clone(), RunMode::Once).run(&job).err();
    assert_eq!(failed, Some(GpuError::Lost.into()));
    let ctx = window.harness.ctx.clone();
    let mut output = ctx.run_ui(Default::default(), |_| window.harness.state_mut().receive(&ctx));
    output.textures_delta.clear();
    let commands = &output.viewport_output[&egui::ViewportId::ROOT].commands;
    assert!(commands.contains(&egui::ViewportCommand::Close));
    let (folder, scene) = close(window);

    let launch = || Launch { after: Some(Failure::GpuLost), ..Launch::default() };
    let second = Window::of(launch(), folder.clone());
    assert!(second.says("GPU was lost") && second.says("started again with your scene"));
    assert_eq!(close(second).1, scene);

    let start = Start { data_folder: folder.path().join("data"), ..Start::default() };
    let restart = Restart::new(&Launch { start, ..launch() });
    assert!(restart.after(Failure::GpuLost).unwrap_err().to_string().contains("Recover unsaved"));
    assert_eq!(close(Window::launch(Start::default(), folder.clone())).1, Scene::default());
    assert_eq!(SceneFile::read(&drafts(folder.path())[0]).unwrap().scene, scene);
}

#[test]
fn a_damaged_draft_is_named_once_and_left_alone() {
    let (folder, _) = close(edited());
    let draft = drafts(folder.path()).remove(0);
    fs::write(&draft, b"version = 1\n[sour\0\0\xff").unwrap();
    let window = Window::launch(Start::default(), folder.clone());
    assert!(window.says("unsaved edits cannot be brought back"));
    assert_eq!(close(window).1, Scene::default());
    assert!(!Window::launch(Start::default(), folder.clone()).says("brought back"));
    assert!(draft.exists());
}

#[test]
fn a_newer_scene_a_vanished_source_and_a_place_that_cannot_be_written_change_nothing() {
    let mut window = edited();
    let picture = window.path("picture.png");
    image::GrayImage::new(9, 7).save(&picture).unwrap();
    window.drop_file(&picture);
    let scene = window.session().scene().clone();

    fs::write(window.path("new.convscope"), "version = 99\nnovelty = true").unwrap();
    window.drop_file(window.path("new.convscope"));
    assert!(window.says("version 99") && window.says("upgrade"));

    fs::remove_file(picture).unwrap();
    window.apply(Command::SetResize(Some([4, 4])));
    window.settle();
    assert!(window.says("picture.png: no such file") && window.says("Locate…"));
    window.press(Modifiers::COMMAND, Key::Z);

    window.press(Modifiers::COMMAND, Key::S);
    window.type_path(&window.path("gone/scene"), "Save");
    assert!(window.says("scene was not saved"));
    assert_eq!(window.session().document().path(), None);
    assert_eq!(close(window).1, scene);
}

#[test]
fn with_no_display_or_no_adapter_the_program_says_so() {
    let folder = TempDir::new().unwrap();
    if cfg!(target_os = "linux") {
        convscope(folder.path(), "sample:cat").refuses_for("no display");
    }
    let mut command = crate::fixture::program();
    // This backend exists only in browsers.
    command.args(["run", "sample:cat", "-o", "out.npy"]).env("WGPU_BACKEND", "webgpu");
    let output = command.current_dir(folder.path()).output().unwrap();
    crate::cli::Outcome::from(output).refuses_for("no GPU was found");
    let output =
        command.env_remove("WGPU_BACKEND").env("WGPU_ADAPTER_NAME", "nvidea").output().unwrap();
    crate::cli::Outcome::from(output).refuses_for("WGPU_ADAPTER_NAME is 'nvidea'");
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::ExitStatusExt;

    use super::*;
    use crate::apart::{apart, try_apart};

    /// Lowers a soft limit of this process, or with `u64::MAX` lifts it.
    fn limit(resource: libc::__rlimit_resource_t, most: u64) {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls get one valid `rlimit`.
        unsafe {
            libc::getrlimit(resource, &mut limit);
            limit.rlim_cur = most.min(limit.rlim_max);
            assert_eq!(libc::setrlimit(resource, &limit), 0);
        }
    }

    /// The scene at `path` has a dilation of 5, and the window's has one of 2.
    fn saved_and_edited(path: &Path) -> Window {
        let mut window = edited();
        window.press(Modifiers::COMMAND, Key::S);
        window.type_path(path, "Save");
        window.set("Dilation", 2.0);
        window.until(|window| !drafts(window.folder.path()).is_empty());
        window
    }

    fn dilation(path: &Path) -> usize {
        SceneFile::read(path).unwrap().scene.layers[0].dilation[0]
    }

    #[test]
    fn a_full_disk_or_a_read_only_folder_leaves_the_old_file_and_the_edits() {
        apart(|folder| {
            let path = folder.join("s.convscope");
            let mut window = saved_and_edited(&path);
            let files = || fs::read_dir(folder).unwrap().count();
            let before = files();

            // SAFETY: no handler runs. A write past the limit then fails, as on a full disk.
            unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
            limit(libc::RLIMIT_FSIZE, 100);
            window.press(Modifiers::COMMAND, Key::S);
            assert!(window.says("scene was not saved") && window.says("too large"));
            window.set("Dilation", 3.0);
            window.until(|window| window.says("edits are not being kept"));
            limit(libc::RLIMIT_FSIZE, u64::MAX);

            fs::set_permissions(folder, fs::Permissions::from_mode(0o555)).unwrap();
            // SAFETY: these read no memory. No folder is read-only to root, so root steps down.
            let user = unsafe { libc::geteuid() };
            unsafe { libc::seteuid(if user == 0 { 65534 } else { user }) };
            window.press(Modifiers::COMMAND, Key::S);
            assert!(window.says("scene was not saved") && window.says("ermission denied"));
            unsafe { libc::seteuid(user) };
            fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();

            assert_eq!((dilation(&path), files()), (5, before));
            window.press(Modifiers::COMMAND, Key::S);
            assert_eq!(dilation(&path), 3);
        });
    }

    #[test]
    fn a_kill_during_a_save_leaves_the_old_file_and_the_draft() {
        let (status, folder) = try_apart(|folder| {
            let mut window = saved_and_edited(&folder.join("s.convscope"));
            fs::copy(&drafts(window.folder.path())[0], folder.join("draft.convscope")).unwrap();
            // The system kills the process when the file has 100 bytes.
            limit(libc::RLIMIT_CORE, 0);
            limit(libc::RLIMIT_FSIZE, 100);
            window.press(Modifiers::COMMAND, Key::S);
        });
        assert_eq!(status.signal(), Some(libc::SIGXFSZ));
        let dilations =
            ["s.convscope", "draft.convscope"].map(|n| dilation(&folder.path().join(n)));
        assert_eq!(dilations, [5, 2]);
    }

    #[test]
    fn when_the_gpu_runs_out_of_memory_the_last_maps_stay_and_the_next_edit_runs() {
        apart(|_| {
            let mut window = Window::open();
            // Only a driver that runs on the CPU takes its memory from this process.
            if window.session().gpu().target.class != convscope::compute::kernel::Class::Software {
                return;
            }
            let maps = window.maps();
            let pages = fs::read_to_string("/proc/self/statm").unwrap();
            let pages: u64 = pages.split(' ').next().unwrap().parse().unwrap();
            limit(libc::RLIMIT_AS, pages * 4096 + (400 << 20));
            window.change_layer(0, |layer| layer.maps = 4096);
            window.settle();
            assert!(window.says("not enough memory") && window.maps() == maps);
            assert_eq!(window.session().scene().layers[0].maps, 4096);
            window.press(Modifiers::COMMAND, Key::Z);
            assert!(window.session().problem().is_none() && window.maps() == maps);
        });
    }

    #[test]
    fn someone_elses_scene_starts_nothing_in_any_workspace() {
        let folder = Arc::new(TempDir::new().unwrap());
        let kernel = std::path::absolute("examples/kernels/direct.toml").unwrap();
        let layer = format!("kernel = {kernel:?}");
        let scene = folder.path().join("theirs.convscope");
        let text = format!(
            "version = 1\nsource.camera = {{}}\nlayers = [{{ {layer} }}]\n\
             [view]\nmode = \"wipe\"\nrival = [{{ {layer} }}]\nlesson.changes = {{ {layer} }}\n\
             debug.case.own_output = true"
        );
        fs::write(&scene, text).unwrap();
        // Trying a kernel would start this, and so be seen to fail.
        let start = Start { program: folder.path().join("absent"), ..Start::default() };
        let mut window = Window::of(Launch { start, ..Launch::default() }, folder.clone());
        window.drop_file(scene);
        for place in ["Explore", "Learn", "Debug", "Diagnose", "Kernel", "Bug gallery"] {
            window.click(place);
            let session = window.session();
            assert!(
                session.input().feed().is_none() && session.kernels().vetted(&kernel).is_none()
            );
            let graph = window.view_data().snapshot.graph.clone();
            assert!(graph.nodes().all(|(_, node)| node.kernel.path().is_none()), "{place}");
        }
        assert!(window.says("Turn the camera on") && window.says("Run the kernel"));
    }
}
