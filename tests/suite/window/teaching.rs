//! A teacher's own lessons and numbers, in the window.

use std::fs;
use std::sync::Arc;

use convscope::app::session::Start;
use convscope::learn::figure::Spot;
use convscope::math::tensor::Index;
use convscope::model::scene::{Scene, SceneFile};
use egui::{Event, Key, Pos2};
use tempfile::TempDir;

use super::harness::Window;

const FIRST: Spot = Spot::Output(Index::new(0, 0, 0, 0));

impl Window {
    fn answer(&mut self, answer: &str) {
        self.control("Your answer").set_text_value_accesskit(answer);
        self.settle();
        self.click("Check");
    }

    fn opening(scene: &std::path::Path) -> Self {
        let start = Start { scene: Some(SceneFile::read(scene).unwrap()), ..Start::default() };
        Self::launch(start, Arc::new(TempDir::new().unwrap()))
    }
}

#[test]
fn a_copied_lesson_shows_each_save_and_names_a_mistake() {
    let mut window = Window::learning();
    let path = window.path("mine.toml");
    window.choose("Your own", "Copy this lesson…");
    window.type_path(&path, "Save");
    window.click("Slide, and do it again");
    let text = fs::read_to_string(&path).unwrap();
    let line = 1 + text.lines().position(|line| line == "diagram = \"slide\"").unwrap();

    fs::write(&path, text.replace("\"slide\"", "\"slid\"")).unwrap();
    window.until(|window| window.says(&format!("mine.toml: line {line}: there is no diagram")));
    fs::write(&path, text.replace("Move the window along", "Сдвиньте окно")).unwrap();
    window.until(|window| window.says("Сдвиньте окно"));
    window.set("Patch value", 4.0);
    fs::write(&path, text.replacen("\"slide\"", "\"slide\"\nsetting = { patch = [5, 7] }", 1))
        .unwrap();
    window.until(|window| window.figure().origin.contains("5 × 7"));
    window.harness.ctx.set_missing_glyph_policy(egui::MissingGlyphPolicy::Tofu);
    fs::write(&path, text.replace("Move the window along", "\u{50000}")).unwrap();
    window.until(|window| window.says("no font on this computer has"));
}

#[test]
fn a_homework_gives_tries_and_a_score_and_is_handed_in_whole() {
    let mut window = Window::open();
    let (path, scene) = (window.path("homework.toml"), window.path("mine.convscope"));
    fs::copy("examples/lessons/homework.toml", &path).unwrap();
    window.drop_file(&path);
    window.send(Event::Text("0".into()));
    window.key(Key::Enter);
    window.click("Next question");
    let shows_outputs = |window: &Window| {
        let cells = window.figure().cells;
        cells.iter().any(|cell| matches!(cell.spot, Spot::Output(_)) && cell.value.is_some())
    };
    window.click("Play or pause the lesson");
    window.hover(window.middle_of(FIRST));
    assert!(!shows_outputs(&window));
    assert!(!window.says("The window starts"));
    window.answer("1");
    assert!(window.says("2 more tries") && window.says("The window starts on the 2 × 2"));
    window.answer("2");
    window.answer("3");
    assert!(window.says("Not 3: it is 9") && window.says("Score: 1 of 4"));
    window.click("See the working");
    assert!(shows_outputs(&window) && window.figure().working.ends_with("= 9"));

    window.click("Hand in…");
    window.type_path(&scene, "Save");
    let teacher = Window::opening(&scene);
    assert!(teacher.says("Score: 1 of 4") && teacher.says("1, then 2, then 3, wrong"));
    assert!(!fs::read_to_string(&scene).unwrap().contains("path"));

    // A mended sentence loses no try, and another question takes only its own.
    let mended =
        fs::read_to_string(&path).unwrap().replace("Lay the", "Put the").replace('\n', "\r\n");
    fs::write(&path, &mended).unwrap();
    window.until(|window| window.says("Put the"));
    assert!(window.says("Score: 1 of 4") && window.says("1, then 2, then 3, wrong"));
    fs::write(&path, mended.replace("output(1, 2)", "output(1, 1)")).unwrap();
    window.until(|window| !window.says("1, then 2"));
    assert!(window.says("Score: 1 of 4"));
}

#[test]
fn numbers_are_pasted_on_a_grid_or_typed_into_it() {
    let mut window = Window::learning();
    window.click("Slide, and do it again");
    window.send(Event::Paste("1\t2\t3\n4\t5\t6\n7\t8\t9\n".into()));
    window.hover(window.middle_of(Spot::Weight { map: 0, column: 0 }));
    window.send(Event::Paste("[[1, 0], [0, -0.5]]".into()));
    window.hover(Pos2::ZERO);
    assert_eq!(window.cell(FIRST).value, Some(-1.5));

    window.click_at(window.middle_of(Spot::Input { c: 0, y: 0, x: 0 }));
    for number in ["12,5", "1/4"] {
        window.send(Event::Text(number.into()));
        window.key(Key::Enter);
    }
    window.key(Key::Escape);
    window.hover(Pos2::ZERO);
    assert_eq!(window.cell(FIRST).value, Some(10.0));
    assert_eq!(window.cell(Spot::Input { c: 0, y: 0, x: 1 }).value, Some(0.25));

    window.hover(window.middle_of(FIRST));
    window.send(Event::Paste("1 2".into()));
    assert!(window.says("point at the input, a filter or a bias"));
    window.click("Undo");
    assert_eq!(window.cell(Spot::Input { c: 0, y: 0, x: 1 }).value, Some(2.0));
}

#[test]
fn an_exercise_needs_none_of_the_teachers_files() {
    let mut window = Window::learning();
    let (picture, scene) = (window.path("board.png"), window.path("exercise.convscope"));
    image::GrayImage::from_fn(40, 40, |x, y| [(x * y * 7) as u8].into()).save(&picture).unwrap();
    window.drop_file(&picture);
    window.click("Slide, and do it again");
    window.click("Ask me what comes next");
    window.choose("Export", "This step as an exercise…");
    window.type_path(&scene, "Save");
    fs::remove_file(picture).unwrap();

    let pupil = Window::opening(&scene);
    assert_eq!(*pupil.session().scene(), Scene::default());
    let [theirs, ours] = [&pupil, &window].map(|window| {
        let figure = window.figure();
        (Vec::from_iter(figure.cells.iter().map(|cell| cell.value)), figure.prompt)
    });
    assert!(theirs == ours && ours.1.is_some());
}
