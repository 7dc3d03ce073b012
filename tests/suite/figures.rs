//! Exported figures, as other programs read them: poppler, librsvg and ffprobe.

use std::fs;
use std::path::Path;
use std::process::Command;

use image::RgbaImage;
use tempfile::TempDir;

use crate::cli::convscope;

/// What `command` prints. It must have no complaint.
#[track_caller]
pub fn tool(folder: &Path, command: &str) -> String {
    let mut words = command.split(' ');
    let program = words.next().unwrap();
    let output = Command::new(program).args(words).current_dir(folder).output().expect(program);
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaint.is_empty(), "{command}: {complaint}");
    String::from_utf8(output.stdout).unwrap()
}

/// A PNG as it is, and an SVG or a PDF as another program draws it.
#[track_caller]
pub fn picture(folder: &Path, name: &str) -> RgbaImage {
    match name.rsplit('.').next() {
        Some("svg") => drop(tool(folder, &format!("rsvg-convert {name} -o drawn.png"))),
        Some("pdf") => {
            drop(tool(folder, &format!("pdftocairo -png -transp -singlefile -r 144 {name} drawn")))
        }
        _ => drop(fs::copy(folder.join(name), folder.join("drawn.png")).unwrap()),
    }
    image::open(folder.join("drawn.png")).unwrap().into_rgba8()
}

/// The share of the ink in either that the other lacks, edges aside.
#[track_caller]
pub fn disagreement(a: &RgbaImage, b: &RgbaImage) -> f32 {
    assert_eq!(a.dimensions(), b.dimensions());
    let coarse = |it| image::imageops::thumbnail(it, a.width() / 8, a.height() / 8);
    let (a, b) = (coarse(a), coarse(b));
    let differ =
        |p: &image::Rgba<u8>, q: &image::Rgba<u8>, by| (0..4).any(|i| p[i].abs_diff(q[i]) > by);
    let inked = a.pixels().filter(|pixel| differ(pixel, &a[(0, 0)], 8)).count();
    a.pixels().zip(b.pixels()).filter(|(p, q)| differ(p, q, 48)).count() as f32 / inked as f32
}

fn lesson(folder: &TempDir, arguments: &str) {
    convscope(folder.path(), &format!("lesson {arguments}")).succeeds();
}

#[test]
fn a_pdf_and_an_svg_look_like_the_png() {
    let folder = TempDir::new().unwrap();
    for step in ["im2col --step 4 --light", "sliding-window --step 3 --figure-only"] {
        let [png, pdf, svg] = ["a.png", "a.pdf", "a.svg"].map(|name| {
            lesson(&folder, &format!("{step} --frame 1280,720 -o {name}"));
            picture(folder.path(), name)
        });
        assert_eq!(png.dimensions(), (1280, 720));
        assert!(disagreement(&png, &pdf) < 0.02, "{step}: {}", disagreement(&png, &pdf));
        // Its letters are the reader's own.
        assert!(disagreement(&png, &svg) < 0.15, "{step}: {}", disagreement(&png, &svg));
    }
}

#[test]
fn a_teachers_words_stay_text_on_a_page_a_step() {
    const WORDS: &str = r"Свёртка (a\b) ]]> &amp; </text> naïve office → Σ";
    let folder = TempDir::new().unwrap();
    let step =
        |title| format!("[[steps]]\ntitle = '{title}'\ndiagram = 'slide'\ntext = '{WORDS}'\n");
    fs::write(folder.path().join("l.toml"), step("First") + &step("Second")).unwrap();
    lesson(&folder, "l.toml -o a.pdf");
    let about = tool(folder.path(), "pdfinfo a.pdf");
    assert!(about.contains("960 x 540 pts"), "{about}");
    let text = tool(folder.path(), "pdftotext a.pdf -");
    let pages = Vec::from_iter(text.split_terminator('\u{c}'));
    assert!(pages.len() == 2 && pages[1].contains("Second") && pages[1].contains(WORDS), "{text}");
    let fonts = tool(folder.path(), "pdffonts a.pdf");
    assert!(fonts.contains("+Inter") && fonts.lines().skip(2).all(|it| it.contains("yes yes yes")));

    lesson(&folder, "l.toml -o a.svg");
    let svg = fs::read_to_string(folder.path().join("a.svg")).unwrap();
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let group = |id| svg.descendants().find(|node| node.attribute("id") == Some(id)).expect(id);
    assert!(group("text").descendants().any(|node| node.text() == Some(WORDS)));
    assert!(
        ["input", "filter", "output"].iter().all(|id| group(id).parent() == Some(group("diagram")))
    );
}

#[test]
fn a_figure_alone_has_no_sentences_and_may_have_no_background() {
    let folder = TempDir::new().unwrap();
    for name in ["a.png", "a.svg", "a.pdf"] {
        lesson(
            &folder,
            &format!("dilation --step 1 --figure-only --transparent --frame 600,600 -o {name}"),
        );
        let picture = picture(folder.path(), name);
        assert!(picture[(0, 0)][3] == 0 && picture.pixels().any(|pixel| pixel[3] == 255), "{name}");
        let inked = || picture.enumerate_pixels().filter(|it| it.2[3] > 0).map(|it| it.0);
        assert!(inked().max().unwrap() - inked().min().unwrap() > 500, "{name} is not filled");
    }
    let text = tool(folder.path(), "pdftotext a.pdf -");
    assert!(text.contains("filter") && !text.contains("Dilation"), "{text}");
}

#[test]
fn a_video_moves_in_every_frame_of_a_beat() {
    let folder = TempDir::new().unwrap();
    lesson(&folder, "sliding-window --step 2 --patch 3,4 --frame 320,180 -o a.mp4");
    let stream =
        "ffprobe -v error -show_entries stream=width,height,r_frame_rate,pix_fmt -of csv=p=0";
    assert_eq!(tool(folder.path(), &format!("{stream} a.mp4")).trim(), "320,180,yuv420p,30/1");
    lesson(&folder, "sliding-window --step 2 --patch 3,4 --frame 320,180 -o a.gif");
    let times =
        tool(folder.path(), "ffprobe -v error -show_entries packet=duration -of csv=p=0 a.gif");
    assert!(times.lines().filter(|&hundredths| hundredths == "4").count() > 20, "{times}");
}

#[test]
fn what_a_file_cannot_be_is_refused() {
    let folder = TempDir::new().unwrap();
    let cases = [
        ("--frame 9000,100 -o a.png", "8192 pixels a side"),
        ("--frame 8000,8000 -o a.pdf", "33.2 million"),
        ("--frame 4000,4000 -o a.gif", "8.3 million"),
        ("--frame 641,480 -o a.mp4", "must be even"),
        ("--frame 0,480 -o a.svg", "as W,H"),
        ("--transparent -o a.mp4", "can be transparent"),
        ("--beat 1 -o a.mp4", "--beat picks a still"),
        ("--beat 1 --step 1,2 -o a.pdf", "a still is of one step"),
    ];
    for (flags, cause) in cases {
        convscope(folder.path(), &format!("lesson im2col {flags}")).refuses_for(cause);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_grid_of_a_run_is_a_page_too() {
    let folder = TempDir::new().unwrap();
    convscope(folder.path(), "run pattern:edge --resize 16,16 -o a.pdf").succeeds();
    assert!(tool(folder.path(), "pdftotext a.pdf -").contains("Layer 1: Conv 3×3"));
}
