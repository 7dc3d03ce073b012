//! A video's levels, colours, shape and turn.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use convscope::math::tensor::{Index, Shape, Tensor};
use convscope::source::{FeedOptions, FeedSize, Source};
use tempfile::TempDir;

use super::feeds::{Watched, red};

/// Runs ffmpeg in `folder`, and gives the path of its last argument.
fn ffmpeg(folder: &Path, arguments: &str) -> PathBuf {
    let mut command = Command::new("ffmpeg");
    let status = command.current_dir(folder).args(["-v", "error", "-y"]).args(arguments.split(' '));
    assert!(status.status().expect("these tests need ffmpeg").success(), "{arguments}");
    folder.join(arguments.rsplit(' ').next().unwrap())
}

/// In levels of 255.
fn frame(path: &Path, position: usize, size: FeedSize) -> Tensor {
    let reading = Source::File(path.into()).frame(FeedOptions { axes: None, size }, position);
    reading.unwrap().frame.into_tensor().map(|value| (value * 255.0).round())
}

fn colour(tensor: &Tensor, y: usize, x: usize) -> [f32; 3] {
    [0, 1, 2].map(|c| tensor[Index::new(0, c, y, x)])
}

/// What a lossless video of one colour shows.
fn shown(format: &str, [y, cb, cr]: [u16; 3], tags: &str) -> [f32; 3] {
    let folder = TempDir::new().unwrap();
    let bytes = if format.ends_with("10le") { 2 } else { 1 };
    let plane = |level: u16, count| level.to_le_bytes()[..bytes].repeat(count);
    fs::write(folder.path().join("in"), [plane(y, 256), plane(cb, 64), plane(cr, 64)].concat())
        .unwrap();
    let arguments = format!(
        "-f rawvideo -pix_fmt {format} -s 16x16 {tags} -i in {tags} -c:v libx264 -qp 0 v.mp4"
    );
    colour(&frame(&ffmpeg(folder.path(), &arguments), 0, FeedSize::Full), 8, 8)
}

#[track_caller]
fn assert_near(got: [f32; 3], right: [f32; 3], levels: f32) {
    assert!(
        got.iter().zip(right).all(|(a, b)| (a - b).abs() <= levels),
        "{got:?} is not {right:?}"
    );
}

#[test]
fn every_limited_range_level_is_stretched_exactly() {
    let folder = TempDir::new().unwrap();
    let ramp = "-f lavfi -i color=s=220x4:d=0.04,format=yuv420p,geq=16+X:128:128 -c:v ffv1 v.mkv";
    let tensor = frame(&ffmpeg(folder.path(), ramp), 0, FeedSize::Full);
    for x in 0..220 {
        assert_near(colour(&tensor, 1, x), [x as f32 * 255.0 / 219.0; 3], 0.51);
    }
}

#[test]
fn a_videos_range_and_matrix_are_followed() {
    // The 75% cyan of each standard's colour bars.
    let cyan = [0.0, 191.25, 191.25];
    assert_near(shown("yuv420p", [131, 156, 44], "-colorspace smpte170m"), cyan, 1.3);
    assert_near(shown("yuv420p", [145, 147, 44], "-colorspace bt709"), cyan, 1.3);
    assert_near(shown("yuv420p10le", [581, 589, 176], "-colorspace bt709"), cyan, 1.3);
    assert_eq!(shown("yuv420p", [235, 128, 128], "-color_range pc"), [235.0; 3]);
}

#[test]
fn hdr_shows_the_light_that_it_stands_for() {
    let hdr = |transfer, levels| {
        let tags = format!(
            "-color_range tv -colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer}"
        );
        shown("yuv420p10le", levels, &tags)
    };
    let grey =
        |transfer, percent: f32| hdr(transfer, [(64.0 + 8.76 * percent).round() as u16, 512, 512]);
    // By BT.2408, a grey card of 26 nits is 38% in both, and white is 75% in HLG and 58% in PQ.
    let card = (26.0_f32 / 203.0).powf(1.0 / 2.4) * 255.0;
    for (transfer, white) in [("arib-std-b67", 75.0), ("smpte2084", 58.0)] {
        assert_eq!(grey(transfer, 0.0), [0.0; 3]);
        assert_near(grey(transfer, 38.0), [card; 3], 1.5);
        assert_near(grey(transfer, white), [230.0; 3], 1.5);
        assert_eq!(grey(transfer, 100.0), [255.0; 3]);
    }
    // What zimg, with exact gamma, makes of an ordinary (160, 90, 60), with white at 203 nits.
    assert_near(hdr("arib-std-b67", [389, 436, 596]), [160.0, 90.0, 60.0], 2.0);
    assert_near(hdr("smpte2084", [391, 470, 550]), [160.0, 90.0, 60.0], 2.0);
}

#[test]
fn pixels_are_made_square() {
    let folder = TempDir::new().unwrap();
    for (flags, width) in [("-vf setsar=2", 128), ("-vf setsar=3/4", 48), ("-aspect 2", 96)] {
        let white = format!("-f lavfi -i color=white:s=64x48:d=0.04 {flags} v.mp4");
        let tensor = frame(&ffmpeg(folder.path(), &white), 0, FeedSize::Full);
        assert!(tensor == Tensor::filled(Shape::new(1, 3, 48, width), 255.0), "{flags}");
    }
}

#[test]
fn a_turn_inside_the_stream_holds_for_every_frame() {
    let folder = TempDir::new().unwrap();
    // The top left quarter is white, and the rest counts frames.
    let frames = r"color=s=32x32,trim=end_frame=30,format=gray,geq=if(lt(X\,16)*lt(Y\,16)\,255\,6*N),setsar=2";
    ffmpeg(folder.path(), &format!("-f lavfi -i {frames} -pix_fmt yuv420p -g 10 -bf 0 plain.mp4"));
    for (turn, name, [height, width], white_corner) in [
        ("rotate=90", "v.mp4", [64, 32], [63, 0]),
        ("rotate=-90", "v.h264", [64, 32], [0, 31]),
        ("rotate=180", "v.ts", [32, 64], [31, 63]),
        ("flip=horizontal", "v.mkv", [32, 64], [0, 63]),
    ] {
        let insert = format!("h264_mp4toannexb,h264_metadata=display_orientation=insert:{turn}");
        let path = ffmpeg(folder.path(), &format!("-i plain.mp4 -c copy -bsf:v {insert} {name}"));
        for position in [0, 1, 10, 23] {
            let tensor = frame(&path, position, FeedSize::Full);
            let [y, x] = white_corner;
            assert_eq!(tensor.shape(), Shape::new(1, 3, height, width), "{turn}");
            assert_near(colour(&tensor, y, x), [255.0; 3], 2.0);
            assert_near(
                colour(&tensor, height - 1 - y, width - 1 - x),
                [6.0 * position as f32; 3],
                2.0,
            );
        }
    }
}

#[test]
fn a_video_that_changes_size_keeps_every_frame_and_its_proportions() {
    let folder = TempDir::new().unwrap();
    let mut stream = Vec::new();
    for (part, size) in ["64x48", "128x96", "48x72"].into_iter().enumerate() {
        let frames = format!("color=s={size},trim=end_frame=12,format=gray,geq=6*(N+12*{part})");
        let arguments = format!("-f lavfi -i {frames} -pix_fmt yuv420p -qp 1 -bf 0 part.h264");
        stream.extend(fs::read(ffmpeg(folder.path(), &arguments)).unwrap());
    }
    fs::write(folder.path().join("v.h264"), stream).unwrap();
    for path in [folder.path().join("v.h264"), ffmpeg(folder.path(), "-i v.h264 -c copy v.mp4")] {
        let watched = Watched::paused(&path);
        for position in 1..24 {
            watched.feed.step(1);
            assert!(red(&watched.at(position)).abs_diff(position as u8 * 6) <= 1, "{position}");
        }
        let portrait = frame(&path, 30, FeedSize::Exactly([24, 24]));
        assert_near(colour(&portrait, 12, 7), [180.0; 3], 1.0);
        assert_eq!([colour(&portrait, 12, 4), colour(&portrait, 12, 19)], [[0.0; 3]; 2]);
    }
}
