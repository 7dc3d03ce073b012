use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use convscope::math::tensor::{Frame, Index, Rgb8, Shape};
use convscope::source::{
    CameraChoice, Feed, FeedOptions, FeedSize, FeedStatus, Pattern, Sample, Source,
};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::input;

const PATIENCE: Duration = Duration::from_secs(30);

/// Looks at a feed only when woken, as the window does.
pub struct Watched {
    pub feed: Feed,
    wakes: Receiver<()>,
}

impl Watched {
    fn open(source: Source, size: FeedSize) -> Self {
        let (wake, wakes) = mpsc::channel();
        let feed = Feed::open(source, FeedOptions { axes: None, size }, move || _ = wake.send(()));
        Self { feed, wakes }
    }

    pub fn paused(path: &Path) -> Self {
        let watched = Self::open(Source::File(path.into()), FeedSize::Full);
        watched.feed.set_playing(false);
        watched.until(|status| status.timeline.is_some());
        watched
    }

    #[track_caller]
    fn until(&self, ready: impl Fn(&FeedStatus) -> bool) -> FeedStatus {
        loop {
            let status = self.feed.status();
            if ready(&status) {
                return status;
            }
            assert!(
                self.wakes.recv_timeout(PATIENCE).is_ok(),
                "stuck at {:?} {:?}",
                status.timeline,
                status.error
            );
        }
    }

    #[track_caller]
    pub fn at(&self, position: usize) -> FeedStatus {
        self.until(|status| status.timeline.as_ref().is_some_and(|at| at.position == position))
    }

    /// The feed's thread holds the sender for as long as it lives.
    fn close(self) {
        drop(self.feed);
        let ending =
            std::iter::repeat_with(|| self.wakes.recv_timeout(PATIENCE).err()).flatten().next();
        assert_eq!(ending, Some(mpsc::RecvTimeoutError::Disconnected));
    }
}

pub fn red(status: &FeedStatus) -> u8 {
    match &status.frame {
        Some(Frame::Rgb8(picture)) => picture.bytes[0],
        other => panic!("{other:?} is not a live frame"),
    }
}

fn ffmpeg(arguments: &[&str], output: &Path) {
    let status = Command::new("ffmpeg").args(["-v", "error"]).args(arguments).arg(output).status();
    assert!(status.expect("these tests need ffmpeg").success());
}

/// Forty frames, in which frame n has the grey level 6n, and sound that lasts longer.
fn counting_video(folder: &Path, name: &str) -> PathBuf {
    let frames = "color=s=64x48:r=30000/1001,trim=end_frame=40,format=gray,geq=6*N";
    let path = folder.join(name);
    let inputs = ["-f", "lavfi", "-i", frames, "-f", "lavfi", "-i", "sine=d=1.5"];
    ffmpeg(
        &[&inputs[..], &["-c:v", "mpeg4", "-q:v", "1", "-bf", "2", "-c:a", "aac"]].concat(),
        &path,
    );
    path
}

#[test]
fn sources_are_named_on_the_command_line_and_in_scenes() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Scene {
        source: Source,
    }
    for (argument, line) in [
        ("sample:chelsea", "sample = \"cat\""),
        ("pattern:zone-plate", "pattern = \"zone-plate\""),
        ("photos/a:b.png", "file = \"photos/a:b.png\""),
    ] {
        let scene = Scene { source: argument.parse().unwrap() };
        let text = toml::to_string(&scene).unwrap();
        assert_eq!(text, format!("[source]\n{line}\n"));
        assert_eq!(toml::from_str(&text), Ok(scene));
    }
    let camera = toml::from_str::<Scene>("[source.camera]\nindex = 1").unwrap().source;
    assert_eq!(camera, Source::Camera(CameraChoice { index: 1, size: None, mirror: false }));
    assert!(camera.first_frame(None).unwrap_err().to_string().contains("only in the window"));
    let unknown = "sample:dog".parse::<Source>().unwrap_err().to_string();
    assert!(unknown.contains("\"dog\"; choose from astronaut, cat, coffee"), "{unknown}");
}

#[test]
fn measurements_are_not_shrunk_as_a_photo_is() {
    let folder = tempfile::tempdir().unwrap();
    let photo = image::DynamicImage::from(image::RgbImage::new(8, 6));
    let floats = image::DynamicImage::from(photo.to_rgb32f());
    for (name, picture, width) in
        [("a.tif", &photo, 4), ("b.tif", &floats, 8), ("c.exr", &floats, 8)]
    {
        picture.save(folder.path().join(name)).unwrap();
        let options = FeedOptions { axes: None, size: FeedSize::AtMost { pixels: 12 } };
        let reading = Source::File(folder.path().join(name)).frame(options, 0).unwrap();
        assert_eq!(reading.frame.shape().w, width, "{name}");
    }
}

#[test]
fn a_still_is_reduced_and_keeps_its_full_size_in_sight() {
    let watched =
        Watched::open(Source::Sample(Sample::Coffee), FeedSize::AtMost { pixels: 60_000 });
    watched.feed.set_playing(true);
    let status = watched.until(|status| status.frame.is_some());
    assert_eq!(status.frame.unwrap().shape(), Shape::new(1, 3, 200, 300));
    assert_eq!((status.full_size, status.live, status.playing), (Some([400, 600]), false, false));

    for size in [[0, 5], [100_000, 100_000]] {
        let watched = Watched::open(Source::Sample(Sample::Coffee), FeedSize::Exactly(size));
        let error = watched.until(|status| status.error.is_some()).error.unwrap();
        assert!(error.to_string().starts_with("cannot work at"), "{error}");
    }
}

#[test]
fn patterns_are_drawn_at_any_size() {
    for &pattern in Pattern::VARIANTS {
        for [height, width] in [[1, 1], [7, 90]] {
            let watched =
                Watched::open(Source::Pattern(pattern), FeedSize::Exactly([height, width]));
            let tensor = watched.until(|status| status.frame.is_some()).frame.unwrap().to_tensor();
            assert_eq!((tensor.shape().h, tensor.shape().w), (height, width));
            assert!(tensor.values().iter().all(|value| (0.0..=1.0).contains(value)));
        }
    }
    let impulse = Source::Pattern(Pattern::Impulse).first_frame(None).unwrap().frame.into_tensor();
    assert_eq!((impulse[Index::new(0, 0, 16, 16)], impulse.values().iter().sum()), (1.0, 1.0));
}

#[test]
fn the_moving_pattern_plays_and_is_still_once_paused() {
    let watched = Watched::open(Source::Pattern(Pattern::Moving), FeedSize::Full);
    let early = watched.until(|status| status.frame.is_some());
    assert!(early.live && early.playing && early.looping);
    watched.until(|status| {
        status.frame.as_ref().unwrap().to_tensor() != early.frame.as_ref().unwrap().to_tensor()
    });
    watched.feed.set_playing(false);
    let paused = watched.feed.status();
    std::thread::sleep(Duration::from_millis(150));
    assert!(watched.feed.status().frame.unwrap().is(&paused.frame.unwrap()));
    (0..3).for_each(|_| watched.feed.step(1));
    watched.at((paused.timeline.unwrap().position + 3) % 240);
    watched.close();
}

#[test]
fn animations_seek_step_and_stop_at_their_end() {
    for name in ["five_frames.gif", "five_frames.png", "five_frames.webp"] {
        let watched = Watched::paused(&input("kinds").join(name));
        let timeline = watched.at(0).timeline.unwrap();
        assert_eq!((timeline.length, timeline.fps.round()), (5, 50.0), "{name}");
        for (by, position) in [(3, 3), (-2, 1), (-2, 4), (1, 0)] {
            watched.feed.step(by);
            assert!(red(&watched.at(position)).abs_diff(position as u8 * 50) <= 1, "{name}");
        }
        watched.feed.set_looping(false);
        watched.feed.set_playing(true);
        assert_eq!(watched.until(|status| !status.playing).timeline.unwrap().position, 4);
    }
}

#[test]
fn a_video_seeks_to_the_very_frame_whatever_it_is_called() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["-i it's 100%d [a].mp4", "clip.mkv", "clip.ts", "clip.nut"] {
        let watched = Watched::paused(&counting_video(folder.path(), name));
        for position in [1, 30, 29, 33, 7, 0] {
            watched.feed.seek(position);
            let level = red(&watched.at(position));
            assert!(level.abs_diff(position as u8 * 6) <= 2, "{name}: frame {position} is {level}");
        }
        watched.feed.seek(usize::MAX);
        let near_end = watched.until(|status| status.timeline.as_ref().unwrap().position > 30);
        assert!(near_end.error.is_none());
        watched.feed.seek(37);
        watched.at(37);
        watched.feed.set_playing(true);
        let looped = watched.until(|status| status.timeline.as_ref().unwrap().position < 30);
        assert_eq!(looped.timeline.unwrap().length, 40, "{name}");
        watched.close();
    }
}

#[test]
fn a_phone_video_is_turned_upright() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("portrait.mp4");
    ffmpeg(
        &[
            "-f",
            "lavfi",
            "-i",
            "color=s=64x32:d=0.1,format=gray,geq='255*lt(X,32)'",
            "-c:v",
            "mpeg4",
        ],
        &path,
    );
    // The track's matrix for a quarter turn clockwise, which brings the white left half to the top.
    let mut bytes = fs::read(&path).unwrap();
    let matrix = bytes.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
    let turn = [0, 0x10000, 0, -0x10000, 0].map(i32::to_be_bytes);
    bytes[matrix..][..20].copy_from_slice(turn.as_flattened());
    fs::write(&path, bytes).unwrap();
    let tensor = Source::File(path).first_frame(None).unwrap().frame.into_tensor();
    assert_eq!(tensor.shape(), Shape::new(1, 3, 64, 32));
    assert!(tensor[Index::new(0, 0, 5, 28)] > 0.95 && tensor[Index::new(0, 0, 58, 3)] < 0.05);
}

#[test]
fn a_video_that_vanishes_or_is_no_video_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let path = counting_video(folder.path(), "clip.mp4");
    let bytes = fs::read(&path).unwrap();
    let refusal = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        Source::File(folder.path().join(name)).first_frame(None).unwrap_err().to_string()
    };
    assert!(refusal("cut.mp4", &bytes[..bytes.len() / 2]).contains("moov atom not found"));
    assert!(
        refusal("list.mp4", b"ffconcat version 1.0\nfile clip.mp4\n\0")
            .contains("not a video container")
    );

    if cfg!(unix) {
        let watched = Watched::paused(&path);
        fs::remove_file(&path).unwrap();
        watched.feed.seek(30);
        let status = watched.until(|status| status.error.is_some());
        assert!(
            status.error.unwrap().to_string().ends_with("clip.mp4: no such file")
                && status.frame.is_some()
        );
    }
}

#[test]
fn a_folder_is_sorted_naturally_and_outlives_a_bad_file() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Source::File(folder.path().into())
            .first_frame(None)
            .unwrap_err()
            .to_string()
            .contains("no pictures")
    );
    for (from, to) in [
        ("images/grey8.png", "Frame10.png"),
        ("bad/truncated.png", "frame2.png"),
        ("images/rgba.png", "frame1.png"),
        ("tensors/f32_chw.npy", "unnamed"),
        ("images/rgba.png", "._frame1.png"),
        ("bad/text.png", "notes.txt"),
    ] {
        fs::copy(input(from), folder.path().join(to)).unwrap();
    }
    let watched = Watched::open(Source::File(folder.path().into()), FeedSize::Full);
    for (position, name) in
        ["frame1.png", "frame2.png", "Frame10.png", "unnamed"].into_iter().enumerate()
    {
        let status = watched.at(position);
        let timeline = status.timeline.unwrap();
        assert_eq!(
            (&*timeline.names.unwrap()[timeline.position], timeline.length, status.playing),
            (name, 4, false)
        );
        assert_eq!(status.error.is_some(), name == "frame2.png");
        watched.feed.step(1);
    }
    watched.at(0);
    watched.feed.set_looping(false);
    watched.feed.set_playing(true);
    assert_eq!(watched.until(|status| !status.playing).timeline.unwrap().position, 3);
}

#[test]
fn a_saved_still_reads_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let picture = Rgb8 { width: 3, height: 2, bytes: (0..18).map(|n| n * 14).collect() };
    let source = Source::from_still(&picture, &folder.path().join("stills")).unwrap();
    assert_eq!(
        source.first_frame(None).unwrap().frame.into_tensor(),
        *Frame::from(picture).to_tensor()
    );
}
