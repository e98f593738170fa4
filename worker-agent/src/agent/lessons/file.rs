//! One lesson's file: TOML between `+++` lines, then Markdown. `docs/lessons.md` describes it.

use derby_dataset::BUILT_IN;
use derby_protocol::catalogue::{Guess, Lesson, LiveView, Measure, Part};
use derby_protocol::lab::Topic;
use derby_spec::{Plan, Spec, presets};
use serde::Deserialize;
use serde_json::{Value, json};

use super::figures::Figures;
use super::prose;
use crate::host::specs;

const VERSION: u32 = 2;

/// The most runs in a lesson, which is as many as the page's charts can overlay.
const MOST_RUNS: usize = 7;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Head {
    version: Option<u32>,
    title: String,
    goal: String,
    preset: Option<String>,
    spec: Option<String>,
    lanes: Option<Vec<String>>,
    #[serde(default)]
    lock: Vec<Part>,
    #[serde(default)]
    hide: Vec<Part>,
    lab: Option<Topic>,
    watch: Option<Vec<LiveView>>,
    log_scale: Option<bool>,
    #[serde(default)]
    run: Vec<Run>,
    guess: Guess,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    name: String,
    spec: Option<String>,
}

/// Reads a lesson. One of version 1 may have figures that cannot be shown, which are then among those `figures`' problems.
pub(super) fn parse(id: &str, text: &str, figures: &mut Figures) -> Result<Lesson, String> {
    let (head, markdown) = split(text).ok_or("it lacks its settings; start it with them, between two lines of +++")?;
    // What is copied from a web page has non-breaking spaces.
    let head = head.replace('\u{A0}', " ");
    let head: Head = toml::from_str(&head).map_err(|error| {
        let line = error.span().map_or(1, |span| head[..span.start].matches('\n').count() + 1);
        format!("line {line}: {:.400}; write each setting as name = \"value\", in straight quotes", error.message())
    })?;
    if head.version > Some(VERSION) {
        return Err("it is for a newer Digit Derby; upgrade".into());
    }
    let mut lesson = Lesson::default();
    lesson.runs = runs(&head)?;
    check_guess(&head, lesson.runs.len())?;
    lesson.id = id.into();
    lesson.title = head.title;
    lesson.goal = head.goal;
    lesson.guess = head.guess;
    lesson.lab = head.lab;
    lesson.lanes = head.lanes;
    lesson.log_scale = head.log_scale;
    lesson.lock = head.lock;
    lesson.hide = head.hide;
    for &view in head.watch.iter().flatten() {
        figures.add_view(view).map_err(|problem| format!("its `watch`: {problem}"))?;
    }
    [lesson.introduction, lesson.explanation] = prose::parse(&markdown, figures);
    // Version 1 showed any image as its alt text, so an image cannot make such a lesson fail.
    if let Some(problem) = figures.problems.first().filter(|_| head.version > Some(1)) {
        return Err(problem.clone());
    }
    let usual = if head.lab.is_some() { &[LiveView::Lab][..] } else { &[LiveView::LossChart, LiveView::AccuracyChart] };
    let usual = usual.iter().copied().filter(|view| !figures.views.contains(view));
    lesson.watch = head.watch.unwrap_or_else(|| usual.collect());
    Ok(lesson)
}

/// Splits a file into its settings and its Markdown. The settings keep their line numbers.
fn split(text: &str) -> Option<(String, String)> {
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    let first = lines.iter().position(|line| !line.is_empty()).filter(|&first| lines[first].trim() == "+++")?;
    let length = lines[first + 1..].iter().position(|line| line.trim() == "+++")?;
    Some(("\n".repeat(first + 1) + &lines[first + 1..][..length].join("\n"), lines[first + length + 2..].join("\n")))
}

fn runs(head: &Head) -> Result<Vec<(String, Value)>, String> {
    let base = match &head.preset {
        Some(name) => presets::named(name)
            .ok_or_else(|| format!("there is no preset {name:?}; use one of {}", specs::preset_names()))?
            .spec()
            .to_value(),
        None if head.spec.is_none() && head.lab.is_some() => presets::DEFAULT.spec().to_value(),
        None => json!({}),
    };
    let base = patched(base, head.spec.as_deref()).map_err(|problem| format!("its `spec`: {problem}"))?;
    let only = [Run { name: head.title.clone(), spec: None }];
    let checked = |run: &Run| {
        let mut spec = patched(base.clone(), run.spec.as_deref())?;
        spec["name"] = run.name.clone().into();
        let plan = Spec::read(spec.to_string()).and_then(|spec| Plan::among(spec, BUILT_IN));
        Ok((run.name.clone(), plan.map_err(|error| error.to_string())?.spec().to_value()))
    };
    let runs = if head.run.is_empty() { &only[..] } else { &head.run };
    let is_repeated = |(index, run): (usize, &Run)| runs[..index].iter().any(|earlier| earlier.name == run.name);
    if runs.len() > MOST_RUNS || runs.iter().enumerate().any(is_repeated) {
        return Err(format!("give it at most {MOST_RUNS} runs, each with a name of its own"));
    }
    runs.iter().map(|run| checked(run).map_err(|problem: String| format!("run {:.40?}: {problem}", run.name))).collect()
}

fn patched(mut spec: Value, patch: Option<&str>) -> Result<Value, String> {
    let patch = Spec::read_json(patch.unwrap_or("{}")).map_err(|error| error.to_string())?;
    if !patch.is_object() {
        return Err("use a JSON object".into());
    }
    // Another kind has other settings.
    for section in ["optimizer", "schedule"] {
        if patch[section].get("type").is_some_and(|kind| *kind != spec[section]["type"]) {
            spec[section] = Value::Null;
        }
    }
    json_patch::merge(&mut spec, &patch);
    Ok(spec)
}

fn check_guess(Head { guess, lab, .. }: &Head, runs: usize) -> Result<(), &'static str> {
    let (bounds, is_crossover): (Vec<_>, _) =
        (guess.choices.iter().map(|choice| choice.below).collect(), guess.measure == Measure::Crossover);
    let rises = bounds.split_last().is_some_and(|(last, rest)| {
        last.is_none() && !rest.is_empty() && rest.iter().all(Option::is_some) && rest.is_sorted_by(|a, b| a < b)
    });
    match guess.pick {
        _ if is_crossover != lab.is_some() || lab.is_some_and(|topic| topic != Topic::Matmul) => {
            Err("`lab = \"matmul\"` and the measure \"crossover\" go only with each other; give both or neither")
        }
        Some(_) if !bounds.is_empty() => Err("give the guess `pick` or `choices`, not both"),
        Some(_) if is_crossover || guess.measure == Measure::StepRatio => {
            Err("give this measure `choices`, not `pick`")
        }
        Some(_) if runs < 2 => Err("`pick` chooses among runs; give it two or more"),
        None if !rises => Err("give the guess a `pick`, or `choices` whose `below` rise, the last having none"),
        _ => Ok(()),
    }
}
