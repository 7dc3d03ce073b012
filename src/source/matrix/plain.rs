//! Rewrites typography, comments and LaTeX as plain numbers and brackets. Lines keep their numbers.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Text that a line must hold for the pattern to be tried, a pattern, and what replaces it. Patterns
/// are slow, and the bulk of a large file needs none.
type Rules = Vec<(&'static str, Regex, &'static str)>;

/// For lines that are not ASCII.
static TYPOGRAPHY: LazyLock<Rules> = LazyLock::new(|| {
    compile(&[
        ("", "[\u{feff}\u{200b}\u{200e}\u{200f}\u{2060}]", ""),
        ("", "[\u{a0}\u{2000}-\u{200a}\u{202f}\u{3000}⎡⎢⎣⎤⎥⎦⎛⎜⎝⎞⎟⎠]", " "),
        ("", "[−–—‐‑‒﹣]", "-"),
        ("│", "│", "|"),
        ("½", r"\B½", "1/2"),
        ("¼", r"\B¼", "1/4"),
        ("⅛", r"\B⅛", "1/8"),
        ("", "[⁄∕]", "/"),
        ("", "[…⋯⋮⋱]", "..."),
        ("×", r"(\d) ?× ?(\d)", "${1}x$2"),
        ("", "[×·⋅∗]", "*"),
    ])
});

static REMARKS: LazyLock<Rules> = LazyLock::new(|| {
    compile(&[
        ("\u{1a}", "\u{1a}", ""),
        ("x", r"(\d) ?x ?(\d)", "${1}x$2"),
        // A spreadsheet's error is a bad cell, not a comment.
        ("#", r"#(N/A|DIV/0|VALUE|REF|NAME|NUM|NULL)", "$1"),
        ("#", "#.*", ""),
        ("%", r"(^|\D)%.*", "$1"),
        ("//", r"(^|\D)//.*", "$1"),
        ("**", r"(^|[ |])\*\*([^* ]+)\*\*", "$1$2"),
        ("- [", r"^\s*- \[", "["),
        // R's labels of rows, columns and pages. The last two become MATLAB's.
        (",] ", r"^\s*\[\d+,\] ", ""),
        ("[,1]", r"^\s*(\[,\d+\]\s*)+$", ""),
        ("[,", r"^\s*\[,(\d+)\]\s*(\[,\d+\]\s*)*$", "Columns $1 on"),
        (", , ", r"^, , (\d+)$", "a(:,:,$1) ="),
    ])
});

static LATEX: LazyLock<Rules> = LazyLock::new(|| {
    compile(&[
        ("", r"\\\\(\[\w+\])?", ";"),
        ("", r"\\[cdlv]?dots", "..."),
        ("", r"\\sqrt ?\{([\d.]+)\}", "√$1"),
        ("", r"\\[dt]?frac ?(?:\{([^{}]*)\}|(\d)) ?(?:\{([^{}]*)\}|(\d))", "$1$2/$3$4"),
        (
            "",
            r"\\(left|right) ?[\[\]().|]|\\[hv]?phantom\{[^}]*\}|\\(hline|quad|[,;:! \[\]()])|[$~]",
            " ",
        ),
        ("", r"\\begin\{(array|tabular)\}\{[^}]*\}|\\begin\{\w*matrix\*?\}(\[\w\])?", " ["),
        ("", r"\\end\{(array|tabular|\w*matrix\*?)\}", "]"),
        ("", r"\\(times|cdot|ast)", "*"),
        ("", r"\\(begin|end)\{[^}]*\}|\\(displaystyle|mathbf|mathrm)|[{}]", ""),
        ("&", "&", ","),
    ])
});

static CODE: LazyLock<Rules> = LazyLock::new(|| {
    compile(&[
        ("sqrt", r"(?:\w+(?:\.|::))?sqrtf?\(([\d.]+)f?\)", "√$1"),
        ("(", r"(?:\bnp\.)?\b(?:float|u?int)\d*\('?([-+\w.]+)'?\)", "$1"),
        ("vec", r"\bvec[234](f|<f32>)?\(", "("),
        ("- ", r"([,;\[{\t] *-) +(\d)", "$1$2"),
    ])
});

fn compile(rules: &[(&'static str, &str, &'static str)]) -> Rules {
    let pattern = |from| Regex::new(from).expect("a valid pattern");
    rules.iter().map(|&(sign, from, to)| (sign, pattern(from), to)).collect()
}

fn apply<'a>(rules: &Rules, line: Cow<'a, str>) -> Cow<'a, str> {
    rules.iter().fold(line, |line, (sign, from, to)| match line.contains(sign) {
        true => from.replace_all(&line, *to).into_owned().into(),
        false => line,
    })
}

pub(super) fn rewrite(text: &str) -> String {
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.contains("/*") {
        let blank =
            |comment: &Captures| " ".to_owned() + &"\n".repeat(comment[0].matches('\n').count());
        text = regex!(r"(?s)/\*.*?\*/").replace_all(&text, blank).into_owned();
    }
    if text.contains("Mat_<") {
        let opencv = regex!(r"(?:cv::)?Mat_<\w+> *\((\d+), *(\d+)\) *<<([^;)]*)");
        text = opencv.replace_all(&text, "mat[$1][$2] = {$3}").into_owned();
    }
    let is_latex = text.contains(r"\begin{");
    let mut plain = String::with_capacity(text.len());
    for (index, line) in text.split('\n').enumerate() {
        let mut line = Cow::Borrowed(line);
        if !line.is_ascii() {
            line = apply(&TYPOGRAPHY, line.chars().map(narrow).collect());
        }
        line = apply(&REMARKS, line);
        if is_latex {
            line = apply(&LATEX, line);
        }
        plain.extend([if index == 0 { "" } else { "\n" }, &apply(&CODE, line)]);
    }
    plain
}

/// East Asian keyboards type full-width twins of the ASCII characters.
fn narrow(c: char) -> char {
    match c {
        '！'..='～' => char::from((c as u32 - '！' as u32) as u8 + b'!'),
        _ => c,
    }
}
