//! Splits WGSL and GLSL into what is coloured alike.

use std::sync::LazyLock;

use regex_lite::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Comment,
    /// A preprocessor line's first word, or an attribute.
    Directive,
    Keyword,
    Type,
    Number,
    Plain,
}

pub(super) type Line = Vec<(Token, String)>;

/// One group for each of `TOKENS`, and a last one that takes any other word whole.
static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let groups = [
        r"//[^\n]*|/\*(?s:.*?)\*/",
        r"[#@]\w+",
        r"\b(?:alias|break|buffer|case|const|continue|continuing|default|do|else|enable|false|fn|for|if|in|inout|layout|let|loop|out|override|readonly|restrict|return|shared|struct|switch|true|uniform|var|while|writeonly|(?:workgroup|storage|texture|subgroup|memory|groupMemory)?[bB]arrier\w*)\b",
        r"\b(?:[iuf](?:16|32|64)|bool|u?int|float(?:16_t)?|void|array|atomic|ptr|(?:[biu]|f16)?vec[234][fhiu]?|mat[234](?:x[234])?[fh]?|(?:image|sampler)[123]D|texture_\w+)\b",
        r"\b\d[\w.]*",
        r"\w+",
    ];
    Regex::new(&format!("({})", groups.join(")|("))).expect("the pattern is valid")
});

const TOKENS: [Token; 6] =
    [Token::Comment, Token::Directive, Token::Keyword, Token::Type, Token::Number, Token::Plain];

pub(super) fn lines(source: &str) -> Vec<Line> {
    let mut lines = vec![Line::new()];
    let mut add = |token, text: &str| {
        for (i, part) in text.split('\n').enumerate() {
            if i > 0 {
                lines.push(Line::new());
            }
            let part = part.trim_end_matches('\r').replace('\t', "    ");
            lines
                .last_mut()
                .expect("there is one")
                .extend((!part.is_empty()).then_some((token, part)));
        }
    };
    let mut done = 0;
    for groups in PATTERN.captures_iter(source) {
        let (token, found) = (1..)
            .zip(TOKENS)
            .find_map(|(i, token)| Some((token, groups.get(i)?)))
            .expect("one matched");
        add(Token::Plain, &source[done..found.start()]);
        add(token, found.as_str());
        done = found.end();
    }
    add(Token::Plain, source[done..].trim_end());
    lines
}

#[test]
fn a_comment_keeps_its_lines_and_a_keyword_within_a_name_is_none() {
    let of_kind = |line: &Line, kind| -> Vec<String> {
        line.iter().filter(|(token, _)| *token == kind).map(|(_, text)| text.clone()).collect()
    };
    let lines = lines("/* if\r\n 2 */ let forward: vec4f = x1 + 1.5;\nworkgroupBarrier();\n");
    assert_eq!(lines.len(), 3);
    assert_eq!(of_kind(&lines[0], Token::Comment), ["/* if"]);
    assert_eq!(of_kind(&lines[1], Token::Keyword), ["let"]);
    assert_eq!(of_kind(&lines[1], Token::Type), ["vec4f"]);
    assert_eq!(of_kind(&lines[1], Token::Number), ["1.5"]);
    assert_eq!(of_kind(&lines[2], Token::Keyword), ["workgroupBarrier"]);
}
