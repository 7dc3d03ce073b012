use std::sync::Arc;

use convscope::app::session::Start;
use convscope::learn::figure::{Cell, Emphasis, Spot};
use convscope::learn::{Figure, Place};
use convscope::math::tensor::Index;
use convscope::model::scene::{Bookmark, SceneFile, Workspace};
use egui::{Key, Modifiers, Pos2, vec2};
use egui_kittest::kittest::Queryable;
use tempfile::TempDir;

use super::harness::Window;

impl Window {
    /// With reduced motion, so that each action is over at once.
    pub fn learning() -> Self {
        let mut window = Self::open();
        window.click("Learn");
        window.click("Reduced motion");
        window
    }

    /// A lesson of the list, which may have to scroll to it.
    pub fn turn_to(&mut self, lesson: &str) {
        self.control(lesson).click_accesskit();
        self.settle();
    }

    pub fn figure(&self) -> Figure {
        self.harness.state().learn.figure.clone().expect("a figure is on screen")
    }

    pub fn bookmark(&mut self) -> Bookmark {
        self.session().view().lesson.clone()
    }

    pub fn cell(&self, spot: Spot) -> Cell {
        *self
            .figure()
            .cells
            .iter()
            .find(|cell| cell.spot == spot)
            .unwrap_or_else(|| panic!("{spot:?} is not in sight"))
    }

    pub fn middle_of(&self, spot: Spot) -> Pos2 {
        let area = self.harness.get_by_label_contains("Figure:").rect().expand(6.0);
        area.min + self.cell(spot).rect.center().to_vec2() * area.width() / self.figure().size.x
    }

    pub fn key(&mut self, key: Key) {
        self.press(Modifiers::NONE, key);
    }
}

const FIRST: Spot = Spot::Output(Index::new(0, 0, 0, 0));

#[test]
fn it_opens_on_a_patch_a_filter_and_an_empty_output_and_plays_to_the_end() {
    let mut window = Window::open();
    window.click("Learn");
    let count = |window: &Window, is_counted: fn(Spot) -> bool| {
        window
            .figure()
            .cells
            .iter()
            .filter(|cell| is_counted(cell.spot) && cell.value.is_some())
            .count()
    };
    let outputs = |spot| matches!(spot, Spot::Output(_));
    let kinds: [fn(Spot) -> bool; 3] = [
        |spot| matches!(spot, Spot::Input { .. }),
        |spot| matches!(spot, Spot::Weight { .. }),
        outputs,
    ];
    assert_eq!(kinds.map(|kind| count(&window, kind)), [36, 9, 0]);

    window.click("Slide, and do it again");
    window.choose("Speed", "4×");
    window.click("Play or pause the lesson");
    window.until(|window| count(window, outputs) == 16);
    window.until(|window| !window.harness.ctx.has_requested_repaint());
    window.set("Beat", 5.0);
    assert_eq!(count(&window, outputs), 5);
}

#[test]
fn keys_drive_every_step_in_large_type() {
    let mut window = Window::learning();
    window.key(Key::L);
    assert!(!window.says("Use my layer"));
    (0..10).for_each(|_| window.key(Key::ArrowRight));
    assert!(window.says("Move the window along"), "the tenth beat was the step's last");
    window.key(Key::ArrowUp);
    for place in Place::all().take_while(|place| place.lesson.name != "race").skip(1) {
        window.key(Key::ArrowDown);
        assert_eq!(Place::of(&window.bookmark()), place);
        assert!(window.figure().text().contains(place.step().title()), "{place}");
    }
}

#[test]
fn the_pointer_links_a_pixel_to_its_copies_and_a_cell_to_its_weight() {
    let mut window = Window::learning();
    window.turn_to("7. im2col");
    window.hover(window.middle_of(Spot::Input { c: 0, y: 2, x: 2 }));
    let is_copy =
        |cell: &&Cell| matches!(cell.spot, Spot::Patch { .. }) && cell.emphasis == Emphasis::Marked;
    assert_eq!(window.figure().cells.iter().filter(is_copy).count(), 9);

    window.click("Convolution is a matrix product");
    window.hover(window.middle_of(Spot::Patch { row: 6, column: 5 }));
    for spot in [
        Spot::Weight { map: 0, column: 5 },
        Spot::Input { c: 0, y: 2, x: 4 },
        Spot::Output(Index::new(0, 0, 1, 2)),
    ] {
        assert_eq!(window.cell(spot).emphasis, Emphasis::Marked, "{spot:?}");
    }
}

#[test]
fn a_drawing_and_a_dragged_weight_change_the_output() {
    let mut window = Window::learning();
    window.click("Slide, and do it again");
    window.click("Drawing");
    window.click("Clear");
    window.set("Ink", 4.0);
    window.click_at(window.middle_of(Spot::Input { c: 0, y: 1, x: 2 }));
    window.hover(Pos2::ZERO);
    assert_eq!(window.cell(FIRST).value, Some(8.0), "4 under Sobel's 2");

    let weight = window.middle_of(Spot::Weight { map: 0, column: 5 });
    window.drag(weight, weight - vec2(0.0, 44.0));
    assert_eq!(window.cell(FIRST).value, Some(20.0), "three notches up");
    window.click("Reset");
    assert_eq!(window.cell(FIRST).value, Some(8.0));

    // Undo finds its way back from another lesson and another workspace.
    window.turn_to("7. im2col");
    window.click("Explore");
    window.click("Undo");
    window.hover(Pos2::ZERO);
    assert_eq!(window.cell(FIRST).value, Some(20.0));
    window.click("Undo");
    window.click("Undo");
    assert_eq!(window.cell(FIRST).value, Some(0.0), "the drawing as it was cleared");
    window.click("Redo");
    assert_eq!(window.cell(FIRST).value, Some(8.0));
}

#[test]
fn a_question_is_marked_and_then_worked() {
    let mut window = Window::learning();
    window.click("Slide, and do it again");
    window.click("Ask me what comes next");
    assert!(window.says("What is the output at row 0, column 1?"));
    let reply = |window: &mut Window, off_by: f32| {
        let answer = window.figure().prompt.unwrap().answer + off_by;
        window.control("Your answer").set_text_value_accesskit(&answer.to_string());
        window.settle();
        window.click("Check");
    };
    reply(&mut window, 0.0);
    assert!(window.says("Right") && window.figure().working.contains(" = "));
    window.click("Next question");
    assert!(window.says("column 2?"));
    reply(&mut window, 1.0);
    assert!(window.says("One more try") && window.figure().working.contains("column 2?"));
    reply(&mut window, 2.0);
    assert!(window.says("The working is above") && window.says("Score 1 of 2"));
}

#[test]
fn a_lesson_leaves_the_scenes_layer_alone_until_asked_and_then_can_be_undone() {
    let mut window = Window::learning();
    let scene = window.session().scene().clone();
    assert!(!window.says("Stride value"), "the first step is not about it");
    window.click("All controls");
    window.set("Stride value", 3.0);
    assert_eq!(*window.session().scene(), scene);
    window.click("To Explore");
    assert_eq!(
        (window.session().view().workspace, window.session().scene().layers[0].stride),
        (Workspace::Explore, [3, 3])
    );
    window.click("Undo");
    assert_eq!(*window.session().scene(), scene);
    window.click("Learn");
    assert_eq!(window.bookmark().changes.stride, Some([3, 3]));
    window.click("Use my layer");
    assert!(window.figure().text().contains("8 maps"));
}

#[test]
fn an_exercise_opens_as_it_was_saved_and_the_figure_exports_as_it_is_drawn() {
    let mut window = Window::learning();
    window.turn_to("2. Padding and stride");
    window.click("The size of the output");
    window.set("Size value", 4.0);
    window.click("All controls");
    window.click("Drawing");
    window.click("Ask me what comes next");
    let (scene, svg) = (window.path("exercise.convscope"), window.path("figure.svg"));
    window.choose("Export", "This step as an exercise…");
    window.type_path(&scene, "Save");
    window.export_figure("This step", &[], "figure.svg");
    assert!(std::fs::read_to_string(svg).unwrap().contains("How many columns does the"));

    let launch = Start { scene: Some(SceneFile::read(&scene).unwrap()), ..Start::default() };
    let mut pupil = Window::launch(launch, Arc::new(TempDir::new().unwrap()));
    assert_eq!(pupil.bookmark(), window.bookmark());
    assert_eq!(pupil.figure(), window.figure());
}

#[test]
fn a_setting_that_cannot_run_says_why_and_keeps_the_last_figure() {
    let mut window = Window::learning();
    window.turn_to("4. Many channels in and out");
    let before = window.figure();
    window.click("All controls");
    window.control("Kernel of the layer").click_accesskit();
    window.settle();
    window.click("depthwise");
    assert!(window.says("needs one filter for each channel"));
    assert_eq!(window.figure().cells, before.cells);
}

#[test]
fn the_patch_finds_an_edge_on_a_source_that_is_flat_at_its_usual_place() {
    let mut window = Window::learning();
    window.choose("Samples", "Edge");
    let inputs =
        window.figure().cells.into_iter().filter(|cell| matches!(cell.spot, Spot::Input { .. }));
    let values: Vec<_> = inputs.map(|cell| cell.value).collect();
    assert!(values.iter().any(|&value| value != values[0]), "{values:?}");
}

#[test]
fn the_whole_matrix_zooms_under_the_wheel_and_pans_with_a_drag() {
    let mut window = Window::learning();
    window.turn_to("7. im2col");
    window.click("The real thing");
    assert!(!window.says("Channels value"));
    let middle = window.middle_of(Spot::Matrix { rows: 510 * 510, columns: 27 });
    let corner = |window: &Window| {
        window.figure().cells.iter().find_map(|cell| match cell.spot {
            Spot::Patch { row, column } => Some([row, column]),
            _ => None,
        })
    };
    window.hover(middle);
    window.send(egui::Event::Zoom(1e6));
    let [row, column] = corner(&window).expect("single values are in sight");
    window.drag(middle, middle - vec2(110.0, 75.0));
    assert_eq!(corner(&window), Some([row + 3, column + 3]));
}

#[test]
fn the_list_of_lessons_remembers_what_has_been_seen() {
    let mut window = Window::learning();
    window.turn_to("15. Winograd");
    window.key(Key::ArrowDown);
    let folder = window.folder.clone();
    drop(window);
    let mut window = Window::launch(Start::default(), folder);
    window.click("Learn");
    window.click("Slide, and do it again");
    let file = window.session().document().data_folder.join("lessons-seen.txt");
    let seen = "sliding-window 1\nsliding-window 2\nwinograd 1\nwinograd 2\n";
    assert_eq!(std::fs::read_to_string(file).unwrap(), seen);
}
