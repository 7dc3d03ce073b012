//! Lessons that a teacher has written, through the command.

use std::fs;
use std::path::Path;

use convscope::draw::display::theme;
use convscope::learn::figure::Text;
use tempfile::TempDir;

use crate::cli::convscope;

const LEAST: &str = "[[steps]]\ntitle = 'One'\ndiagram = 'slide'\ntext = 'It has {taps} taps.'\n";
const HOMEWORK: &str = include_str!("../../../examples/lessons/homework.toml");

fn folder_with(lesson: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("l.toml"), lesson).unwrap();
    folder
}

/// The labels of a figure, as an XML parser reads them.
fn labels(folder: &Path, arguments: &str) -> Vec<String> {
    convscope(folder, &format!("lesson {arguments} -o a.svg")).succeeds();
    let svg = fs::read_to_string(folder.join("a.svg")).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("script")));
    let labels = document.descendants().filter(|node| node.has_tag_name("text"));
    let texts = |label: roxmltree::Node| {
        label.descendants().filter(|it| it.is_text()).filter_map(|it| it.text()).collect()
    };
    labels.map(texts).collect()
}

#[test]
fn a_title_a_diagram_and_a_text_are_all_that_any_step_needs() {
    let refusal =
        convscope(folder_with(LEAST.replace("slide", "none")).path(), "lesson l.toml -o a.svg")
            .stderr;
    let names = refusal.trim().rsplit("use one of ").next().unwrap().split(", ");
    let steps = String::from_iter(names.map(|name| LEAST.replace("slide", name)));
    assert!(steps.matches("[[steps]]").count() > 20);
    // Every step is worked, and not only the one that is drawn.
    let labels = labels(folder_with(steps).path(), "l.toml");
    assert!(labels.contains(&"It has 9 taps.".into()), "{labels:?}");
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let with = |line: &str| format!("{LEAST}{line}\n");
    let asking = |answer: &str| {
        with(&format!(
            "input = '1 2 3; 4 5 6; 7 8 9'\n[[steps.questions]]\nask = 'So?'\nanswer = {answer}"
        ))
    };
    let cases = [
        (LEAST.replace("slide", "slid"), "line 3: there is no diagram 'slid'"),
        (LEAST.replace("'One'", "One"), "line 2: "),
        (LEAST.replace("'One'", "“One”"), "This line has curly quotes"),
        (LEAST.replace("title ", "title\u{a0}"), "no-break space"),
        (LEAST.replace("'One'", r#""\sigma""#), "For a backslash itself"),
        (LEAST.replace("text", "txet"), "line 4: unknown field `txet`"),
        (
            LEAST.replace("'It has {taps} taps.'", "'''\nIt has\n{tapz}'''"),
            "line 6: this diagram has no 'tapz'",
        ),
        (LEAST.replace("{taps}", "{if taps > 1}"), "line 4: {if taps > 1} has no {end}"),
        (LEAST.replace("{taps}", "{if 0}{tapz}{end}"), "no 'tapz'"),
        (LEAST.repeat(2) + &LEAST.replace("{taps}", "{end}"), "line 12: {end} has no {if"),
        (LEAST.replace("'One'", "\"\\u0001\""), "line 2: '\\u{1}' cannot be shown"),
        (with("code = 'slid'"), "line 5: there is no listing 'slid'"),
        (with("input = '1 2; 3'"), "line 5: in these numbers"),
        (with("setting = { stride = [0, 1] }"), "line 2: "),
        (with("setting = { bias = [1, 2, 3] }"), "3 biases for 1 maps"),
        (with("filter = '1 2; 3 4'\nsetting = { size = [3, 3] }"), "line 2: this step's filter is"),
        (with("[[steps.questions]]\nask = 'So?'\nanswer = 3"), "line 6: questions need numbers"),
        (asking("'output(0, 1)'"), "line 8: cannot work out 'output(0, 1)': output is 1 × 1"),
        (asking("true"), "line 8: an answer is a number"),
        ("title = 'Empty'".into(), "a lesson needs [[steps]]"),
        (LEAST.repeat(101), "line 402: a lesson may have at most 100 steps"),
        (LEAST.replace("taps.", &"x".repeat(1000)), "line 4: this may have at most 1000 letters"),
        (with(&"#".repeat(1 << 20)), "past the limit of 1 MiB"),
    ];
    for (lesson, cause) in cases {
        let folder = folder_with(lesson);
        convscope(folder.path(), "lesson l.toml -o a.svg").refuses_for(cause);
        assert!(!folder.path().join("a.svg").exists());
    }
    let latin = [LEAST.as_bytes(), b"# Gr\xf6\xdfe"].concat();
    convscope(folder_with(latin).path(), "lesson l.toml -o a.svg")
        .refuses_for("line 5: this is not UTF-8");
}

#[test]
fn the_teachers_text_stays_text_in_any_script_and_however_it_is_saved() {
    let (title, text) = ("a > b </text><script>x</script>", "卷积 & {1, 2} {{taps}} <!-- Свёртка");
    let lesson = format!(
        "[[steps]]\ntitle = '{title}'\ndiagram = 'slide'\ntext = '{text}'\ncode = 'é = 1 < 2'\n"
    );
    let windows = lesson.replace('\n', "\r\n");
    let utf16 =
        Vec::from_iter(format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [lesson.into_bytes(), format!("\u{feff}{windows}").into_bytes(), utf16] {
        let labels = labels(folder_with(bytes).path(), "l.toml");
        for wanted in [title, "卷积 & {1, 2} {taps} <!-- Свёртка", "é = 1 < 2"] {
            assert!(labels.contains(&wanted.into()), "{wanted} is not in {labels:?}");
        }
    }
}

#[test]
fn letters_that_cannot_be_drawn_are_named_and_never_become_boxes() {
    // No font has a letter that Unicode has not assigned.
    let folder = folder_with(LEAST.replace("taps.", "\u{50000}"));
    convscope(folder.path(), "lesson l.toml -o a.png")
        .refuses_for("line 4: no font on this computer has");
    assert!(labels(folder.path(), "l.toml").concat().contains('\u{50000}'));
}

/// Capitals stand for Hebrew letters. A word keeps its order, since the shaper turns that round.
#[test]
fn words_that_run_leftwards_are_put_in_the_order_in_which_they_are_seen() {
    let hebrew = |text: &str| {
        let letter = |it: char| char::from_u32(0x5d0 + it as u32 - 'A' as u32).unwrap();
        String::from_iter(
            text.chars().map(|it| if it.is_ascii_uppercase() { letter(it) } else { it }),
        )
    };
    for (written, seen) in [
        ("plain words (1, 2).", "plain words (1, 2)."),
        ("AB CD, EF.", ".EF ,CD AB"),
        ("AB <i:CD> 3 × 5 EF?", "?EF 3 × 5 CD AB"),
        ("AB (CD 2) y[i] = −1.5", "y[i] = −1.5 (2 CD) AB"),
        ("AB 1, CD (4, 7): 50%. relu EF", "EF relu .50% :(4, 7) CD ,1 AB"),
    ] {
        let text = Text::parse(&hebrew(written), &theme::DARK).as_seen();
        assert_eq!(text.to_string().replace('\u{200e}', ""), hebrew(seen));
    }
}

#[test]
fn a_slide_stands_at_its_beat_and_asks_nobody_to_point() {
    let folder = folder_with(
        format!("{LEAST}beat = 2\n").replace("taps.", "taps{if live} to point at{end}."),
    );
    let slide = labels(folder.path(), "l.toml");
    assert!(
        slide == labels(folder.path(), "l.toml --beat 2")
            && slide.contains(&"It has 9 taps.".into())
    );
    assert!(labels(folder.path(), "im2col --step 2").concat().contains("9 copies"));
}

#[test]
fn a_copy_draws_the_same_and_its_diagrams_can_be_translated() {
    let folder = TempDir::new().unwrap();
    convscope(folder.path(), "lesson im2col -o l.toml").succeeds();
    assert_eq!(labels(folder.path(), "l.toml --step 5"), labels(folder.path(), "im2col --step 5"));
    convscope(folder.path(), "lesson im2col -o l.toml").refuses_for("replaces nothing");

    let path = folder.path().join("l.toml");
    let mut copy = fs::read_to_string(&path).unwrap();
    let working = "Pixel (#, #) of <o:map #> is row #×# + # = # of column #: <o:#>";
    for (english, german) in [("map #", "Karte #"), (working, "Karte #3, Zeile #1: #9")] {
        assert!(copy.contains(&format!("\"{english}\" = ")), "{copy}");
        copy = copy.replace(&format!("= \"{english}\""), &format!("= \"{german}\""));
    }
    fs::write(&path, copy).unwrap();
    let labels = labels(folder.path(), "l.toml --step 5");
    assert!(labels.contains(&"Karte 0  3 × 4".into()), "{labels:?}");
    assert!(labels.iter().any(|label| label.starts_with("Karte 1, Zeile 2: ")), "{labels:?}");
}

#[test]
fn a_homework_has_a_key_and_a_worksheet_without_it() {
    let folder = folder_with(HOMEWORK);
    let key = convscope(folder.path(), "lesson l.toml --key").succeeds();
    let answers = Vec::from_iter(key.lines().map(|line| line.rsplit('\t').next().unwrap()));
    // 1·3 + 2·1 − 1·5 + 0·9; 1·2 + 2·6 − 1·5 + 0·8; ⌊(4 + 2 − 2) / 2⌋ + 1; 2 × 2
    assert_eq!(answers, ["0", "9", "3", "4"]);
    let nines = |arguments| labels(folder.path(), arguments).iter().filter(|it| *it == "9").count();
    assert!(nines("l.toml") < nines("l.toml --beat 9"));
    assert!(labels(folder.path(), "l.toml").iter().any(|label| label.starts_with("2. ")));
    assert!(labels(folder.path(), "l.toml --step 2").contains(&"stride 2, padding 1".into()));
    for (flags, cause) in
        [("--stride 2", "no flag can change"), ("--input sample:edge", "an input of its own")]
    {
        convscope(folder.path(), &format!("lesson l.toml {flags} -o a.svg")).refuses_for(cause);
    }
}

#[test]
fn a_patch_is_as_it_was_asked_for_or_refused() {
    let folder = TempDir::new().unwrap();
    assert!(labels(folder.path(), "sliding-window --patch 3,7").contains(&"1 × 5".into()));
    convscope(folder.path(), "lesson sliding-window --patch 2,7 -o a.svg")
        .refuses_for("takes 3 × 7");
}
