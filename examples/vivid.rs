//! Checks the camera path against Linux's `vivid` driver. `scripts/vivid.sh` runs it in a VM.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use convscope::math::tensor::Frame;
use convscope::source::{CameraChoice, Feed, FeedOptions, FeedSize, FeedStatus, Source, cameras};

const SIZE: [usize; 2] = [360, 640];
/// vivid's 75% colour bars, whose colours are not at the clipping point, so a wrong matrix shows.
/// The first bar is left out: its grey changes with the colour space's transfer function.
const BARS: [[u8; 3]; 7] =
    [[191, 191, 0], [0, 191, 191], [0, 191, 0], [191, 0, 191], [191, 0, 0], [0, 0, 191], [0, 0, 0]];

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("absent") => {
            assert_eq!(cameras().unwrap(), []);
            expect_error(&open(0, FeedSize::Full), "no camera was found");
        }
        Some("denied") => expect_error(&open(0, FeedSize::Full), "permission was denied"),
        Some("present") => {
            list();
            formats();
            controls();
        }
        _ => eprintln!("Run this with scripts/vivid.sh."),
    }
}

fn list() {
    let cameras = cameras().unwrap();
    assert!(cameras.len() == 1 && cameras[0].sizes.contains(&SIZE), "{cameras:?}");
    println!("ok: {cameras:?}");
    expect_error(&open(1, FeedSize::Full), "no such camera");
}

fn formats() {
    v4l2_ctl("--set-ctrl=test_pattern=0,osd_text_mode=2");
    // Menu positions: colour space 1 is Rec. 709, encoding 1 is 601 and 2 is 709, range 1 is full.
    for (format, line) in [
        ("YUYV", 1280),
        ("YUYV", 1408),
        ("UYVY", 1280),
        ("NV12", 640),
        ("NV12", 768),
        ("YU12", 768),
    ] {
        for (space, encoding, range) in [(2, 0, 0), (1, 0, 0), (2, 1, 1), (2, 2, 1), (2, 2, 2)] {
            v4l2_ctl(&format!(
                "--set-ctrl=colorspace={space},y_cbcr_encoding={encoding},quantization={range}"
            ));
            v4l2_ctl(&format!(
                "--set-fmt-video=width=640,height=360,pixelformat={format},bytesperline={line}"
            ));
            let feed = open(0, FeedSize::Full);
            let error = bar_error(&until(&feed, |status| status.frame.is_some()), false);
            let used = v4l2_ctl("--get-fmt-video");
            assert!(used.contains(format) && used.contains(&format!(": {line}\n")), "{used}");
            assert!(error <= 3, "off by {error} in {used}");
            println!(
                "ok: {format}, {line} bytes a row, colours {space}/{encoding}/{range}: off by {error}"
            );
            drop(feed);
            wait_until_free();
        }
    }
}

fn controls() {
    let feed = open(0, FeedSize::AtMost { pixels: 180 * 320 });
    let status = until(&feed, |status| status.frame.is_some());
    assert_eq!((status.frame.as_ref().unwrap().shape().w, status.full_size), (320, Some(SIZE)));
    expect_error(&open(0, FeedSize::Full), "it is busy");

    feed.set_mirror(true);
    until(&feed, |status| bar_error(status, true) <= 3);
    feed.set_playing(false);
    wait_until_free();
    feed.set_mirror(false);
    let paused = until(&feed, |status| bar_error(status, false) <= 3).frame.unwrap();
    feed.set_playing(true);
    until(&feed, |status| !status.frame.as_ref().unwrap().is(&paused));
    println!("ok: reduced, mirrored, paused with the camera off, and resumed");

    v4l2_ctl("--set-ctrl=disconnect=1");
    expect_error(&feed, "it was unplugged");
    assert!(feed.status().frame.is_some() && !feed.status().playing);
}

fn open(index: usize, size: FeedSize) -> Feed {
    let choice = CameraChoice { index, size: Some(SIZE), mirror: false };
    Feed::open(Source::Camera(choice), FeedOptions { axes: None, size }, || {})
}

#[track_caller]
fn eventually(mut ready: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !ready() {
        if start.elapsed() > Duration::from_secs(15) {
            return false;
        }
        sleep(Duration::from_millis(20));
    }
    true
}

#[track_caller]
fn until(feed: &Feed, ready: impl Fn(&FeedStatus) -> bool) -> FeedStatus {
    assert!(
        eventually(|| ready(&feed.status())),
        "gave up; the error is {:?}",
        feed.status().error
    );
    feed.status()
}

#[track_caller]
fn expect_error(feed: &Feed, cause: &str) {
    let message = until(feed, |status| status.error.is_some()).error.unwrap().to_string();
    assert!(message.contains(cause), "{message}");
    println!("ok: {message}");
}

/// Setting the format is refused while the camera streams.
#[track_caller]
fn wait_until_free() {
    let set_format = || Command::new("v4l2-ctl").arg("--set-fmt-video=width=640").output();
    assert!(eventually(|| set_format().unwrap().status.success()), "the camera stayed on");
}

fn v4l2_ctl(argument: &str) -> String {
    let output = Command::new("v4l2-ctl").arg(argument).output().unwrap();
    assert!(output.status.success(), "v4l2-ctl {argument}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The largest difference from the bars, at their middles in the first, middle and last rows.
fn bar_error(status: &FeedStatus, mirrored: bool) -> u8 {
    let Some(Frame::Rgb8(picture)) = &status.frame else { panic!("no live frame") };
    let pixels = picture.bytes.as_chunks::<3>().0;
    let errors = [0, picture.height / 2, picture.height - 1].into_iter().flat_map(|y| {
        (1..8).zip(BARS).flat_map(move |(bar, colour)| {
            let place = if mirrored { 7 - bar } else { bar };
            let got = pixels[y * picture.width + (2 * place + 1) * picture.width / 16];
            got.into_iter().zip(colour).map(|(a, b)| a.abs_diff(b))
        })
    });
    errors.max().unwrap()
}
