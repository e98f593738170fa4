//! This process's command line, in a form that can be shared and run again.

use std::path::Path;

/// Returns the command without its `--out`, which would replace the results, and without any link or home folder.
pub(super) fn repeatable() -> String {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    shared(arguments, dirs::home_dir().as_deref())
}

fn shared(arguments: impl Iterator<Item = String>, home: Option<&Path>) -> String {
    let mut arguments = arguments.flat_map(|argument| match argument.split_once('=') {
        // A value that starts with a dash must stay joined to its flag.
        Some((flag, value)) if flag.starts_with("--") && (!value.starts_with('-') || flag == "--agent") => {
            vec![flag.to_owned(), value.to_owned()]
        }
        _ => vec![argument],
    });
    let mut words = vec!["digit-derby".to_owned()];
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--out" => drop(arguments.next()),
            "--agent" => words.extend([argument, link_file(&arguments.next().unwrap_or_default())]),
            _ => words.push(match home.and_then(|home| Path::new(&argument).strip_prefix(home).ok()) {
                Some(rest) => format!("~/{}", shell_words::quote(&rest.to_string_lossy())),
                None => shell_words::quote(&argument).into(),
            }),
        }
    }
    words.join(" ")
}

/// A link holds an address and a secret, so a file that is to hold it stands in its place.
fn link_file(agent: &str) -> String {
    match agent.split_once('=').filter(|(name, _)| crate::host::machine::is_identifier(name)) {
        Some((name, _)) => format!("{name}=@{name}.link"),
        None => "@agent.link".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_command_has_no_secret_and_keeps_its_words() {
        let shared = |line: &str| shared(line.split('|').map(str::to_owned), Some(Path::new("/home/ada")));
        assert_eq!(
            shared("race|/home/ada/my net.json|--agent|lab=http://10.0.0.7/#token=s3|--out=a.json|--lane|a;b"),
            "digit-derby race ~/'my net.json' --agent lab=@lab.link --lane 'a;b'"
        );
        assert_eq!(shared("race|--agent=http://lab/#token=s3|--out|a.json"), "digit-derby race --agent @agent.link");
    }
}
