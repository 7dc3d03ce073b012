//! The user's own `glslangValidator` and `spirv-opt`.

use std::io;
use std::process::Command;

use super::Code;
use crate::base::process;

const HOW_TO_GET: &str = "install it with `apt install glslang-tools spirv-tools`, \
    `brew install glslang spirv-tools` or the Vulkan SDK";

/// Compiles GLSL to SPIR-V that keeps its line numbers.
pub(super) fn compile_glsl(code: &Code, defines: &[(String, String)]) -> Result<Vec<u8>, String> {
    let mut command = process::command("glslangValidator");
    command.args(["-V", "-g", "--quiet", "--target-env", "vulkan1.1", "-S", "comp"]);
    command.args(defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    command.args(code.include_folders.iter().map(|folder| format!("-I{}", folder.display())));
    filter(command, whole_text(code).as_bytes())
}

/// Evaluates the constants that are derived from specialisation constants.
pub(super) fn fold_constants(module: &[u8]) -> Result<Vec<u8>, String> {
    let mut command = process::command("spirv-opt");
    command.args(["--skip-validation", "--fold-spec-const-op-composite"]);
    filter(command, module)
}

/// The shader with its prelude after `#version`, and with `#include` turned on.
fn whole_text(code: &Code) -> String {
    let text = code.main.text();
    let lines: Vec<_> = text.lines().collect();
    let version = lines.iter().position(|line| line.trim_start().starts_with("#version"));
    let (head, body) = lines.split_at(version.map_or(0, |line| line + 1));
    let part = |name: &str, line: usize, text: &str| {
        format!("#line {line} \"{}\"\n{text}\n", name.replace(['"', '\\', '\n'], "_"))
    };
    [
        if head.is_empty() { "#version 450".into() } else { head.join("\n") },
        "\n#extension GL_GOOGLE_include_directive : enable\n".into(),
        code.prelude.iter().map(|file| part(&file.name(), 1, &file.text())).collect(),
        part(&code.main.name(), head.len() + 1, &body.join("\n")),
    ]
    .concat()
}

/// Runs a tool that turns one file into another.
fn filter(mut command: Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let tool = command.get_program().display().to_string();
    let mut run = || {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("shader"), input)?;
        let ran = command.current_dir(&folder).args(["shader", "-o", "result"]).output()?;
        if ran.status.success() {
            return std::fs::read(folder.path().join("result")).map(Ok);
        }
        let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        let errors = said.lines().filter(|line| line.contains(':'));
        let errors = errors.filter(|line| !line.contains("compilation"));
        Ok(Err(errors
            .map(|line| line.trim_start_matches("ERROR: "))
            .collect::<Vec<_>>()
            .join("\n")))
    };
    run().unwrap_or_else(|error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => {
            Err(format!("it needs {tool}, which was not found: {HOW_TO_GET}"))
        }
        _ => Err(format!("{tool} could not be run: {error}")),
    })
}
