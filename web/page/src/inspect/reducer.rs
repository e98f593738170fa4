//! Keeps the models those of the race, asks the studio about them, and takes its answers.

use derby_spec::Spec;
use derby_studio::{Answer, Export, Exported, FileQuestion, Question};

use super::action::InspectAction;
use super::pad::Picture;
use super::state::{FIRST_WEIGHTS, InspectState, Model};
use crate::agents::RunState;
use crate::build::draft;
use crate::race::{Lane, Race};
use crate::shell::{Attachment, Effect, Loadable, Shell, Tab};
use crate::ui::chart;

/// The colour of loaded weights, which is grey, unless a lane has that.
const LOADED_COLOUR: usize = 7;

pub(crate) fn reduce(inspect: &mut InspectState, action: InspectAction, shell: &mut Shell) {
    inspect.is_read = false;
    match action {
        InspectAction::Pen { point, is_first } => inspect.pad.add(point, is_first),
        InspectAction::Wipe => {
            inspect.pad.wipe();
            inspect.reading = None;
        }
        InspectAction::ToggleRaw => inspect.pad.drawing.is_raw = !inspect.pad.drawing.is_raw,
        InspectAction::PicturePicked => {
            inspect.pad.picture = Some(Picture::default());
            inspect.reading = None;
            if shell.tab != Tab::Inside || inspect.model().is_none() {
                shell.show_tab(Tab::Race);
            }
        }
        InspectAction::Choose(index) => {
            inspect.choose(index);
            if inspect.image().is_none() {
                inspect.reading = None;
            }
        }
        InspectAction::Show(cell) => {
            inspect.cell = cell;
            inspect.specimens = Loadable::Idle;
        }
        InspectAction::Export(format, details) => {
            if let Some(model) = inspect.model() {
                let export = Export { format, model: model.digest.clone(), spec: model.spec.to_value(), details };
                let weights = Attachment::Blob { digest: model.digest.clone(), agent: model.agent.clone() };
                shell.effects.push(Effect::Ask(Question::File(FileQuestion::Export(export)), weights));
            }
        }
        InspectAction::Retry => inspect.retry(),
    }
}

/// Keeps the models those of the race's lanes, and the loaded weights that `next` starts from.
///
/// A lane's model is its latest, or with `step` its last snapshot up to that step.
pub(crate) fn follow_race(inspect: &mut InspectState, race: Option<&Race>, step: Option<usize>, next: Option<&Spec>) {
    let lanes = race.into_iter().flat_map(|race| race.lanes.iter().map(move |lane| (lane, race.plan.spec())));
    let trained = lanes.filter_map(|(lane, spec)| Some((Some(lane), weights_at(lane, step, spec)?, spec)));
    let loaded = next.and_then(|spec| Some((None, (spec.init()?, None), spec)));
    let wanted: Vec<_> = trained.chain(loaded).collect();
    let known = inspect.models.iter().map(|model| (&*model.name, (&*model.digest, model.step), &model.spec));
    if wanted.iter().map(|&(lane, weights, spec)| (name_of(lane), weights, spec)).eq(known) {
        return;
    }
    let model = |(lane, (digest, step), spec): (Option<&Lane>, (&str, Option<usize>), &Spec)| Model {
        name: name_of(lane).into(),
        index: lane.map_or(LOADED_COLOUR, |lane| lane.index),
        digest: digest.into(),
        step,
        is_stopped: lane.is_some_and(|lane| lane.state() == RunState::Cancelled && step == Some(lane.record.steps())),
        spec: spec.clone(),
        agent: lane.and_then(|lane| lane.agent_with(digest)).map(str::to_owned),
        filters: Loadable::Idle,
    };
    let chosen = wanted.iter().position(|(lane, ..)| inspect.model().is_some_and(|model| model.name == name_of(*lane)));
    inspect.models = wanted.into_iter().map(model).collect();
    inspect.reading = None;
    chart::spread_colours(inspect.models.iter_mut().map(|model| &mut model.index));
    inspect.choose(chosen.unwrap_or_default());
}

/// Returns the digest of a lane's weights, and their step unless they are a finished run's last.
fn weights_at<'a>(lane: &'a Lane, step: Option<usize>, spec: &'a Spec) -> Option<(&'a str, Option<usize>)> {
    let done = lane.record.steps();
    let last = lane.record.closing.as_ref().and_then(|closing| closing.weights());
    if let Some(digest) = last.filter(|_| step.is_none_or(|step| step >= done)) {
        return Some((digest, (lane.state() != RunState::Finished).then_some(done)));
    }
    let snapshot = lane.snapshots().iter().rfind(|snapshot| step.is_none_or(|step| snapshot.step <= step));
    let first = (step.is_some() && done > 0).then(|| (spec.init().unwrap_or(FIRST_WEIGHTS), Some(0)));
    snapshot.map(|snapshot| (&*snapshot.digest, Some(snapshot.step))).or(first)
}

/// Returns a model's name. One without a lane is the one that the user loaded.
fn name_of(lane: Option<&Lane>) -> &str {
    lane.map_or("loaded weights", |lane| &lane.name)
}

/// Asks the studio for whatever the open view lacks: the models, a reading of the pad or the picture, and the mistakes.
pub(crate) fn ask_for_missing(inspect: &mut InspectState, shows_mistakes: bool, shell: &mut Shell) {
    let is_shown = shell.tab == Tab::Inside || shows_mistakes;
    if let Some(model) = inspect.models.get(inspect.chosen).filter(|_| shell.tab == Tab::Inside) {
        inspect.pad.ask_for_picture(&model.spec, shell);
    }
    let mut ask = |question, attachment| shell.effects.push(Effect::Ask(question, attachment));
    let keep: Vec<_> = inspect.models.iter().map(|model| model.digest.clone()).collect();
    for model in &mut inspect.models {
        // A lane's last weights are fetched in any view, since that is how they get from its agent into the history.
        let is_last = model.agent.is_some() && (model.is_stopped || model.step.is_none());
        if (is_shown || is_last) && model.filters.begin() {
            let question =
                Question::Load { model: model.digest.clone(), spec: model.spec.to_value(), keep: keep.clone() };
            let blob = Attachment::Blob { digest: model.digest.clone(), agent: model.agent.clone() };
            ask(question, if model.digest == FIRST_WEIGHTS { Attachment::None } else { blob });
        }
    }
    let chosen = inspect.models.get(inspect.chosen);
    let Some(model) = chosen.filter(|model| is_shown && matches!(model.filters, Loadable::Loaded(_))) else { return };
    if !inspect.is_reading
        && !std::mem::replace(&mut inspect.is_read, true)
        && let Some(image) = inspect.image()
    {
        inspect.is_reading = true;
        ask(Question::Read { image, traced: model.digest.clone() }, Attachment::None);
    }
    if shows_mistakes && inspect.confusion.begin() {
        let plan = draft::plan_of(&model.spec.to_value());
        let images = plan.map_or(Attachment::None, |plan| Attachment::TestImages(Box::new(plan)));
        ask(Question::Examine { model: model.digest.clone() }, images);
    }
    if matches!(inspect.confusion, Loadable::Loaded(_)) && inspect.specimens.begin() {
        ask(Question::Show { cell: inspect.cell }, Attachment::None);
    }
}

/// Takes the studio's answer, unless it is about an earlier state of things.
pub(crate) fn receive_answer(
    inspect: &mut InspectState,
    question: &Question,
    answer: Result<Answer, String>,
    shell: &mut Shell,
) {
    let chosen = inspect.model().map(|model| model.digest.clone());
    match (question, answer) {
        (Question::Load { model: digest, .. }, answer) => {
            let filters = match answer {
                Ok(Answer::Loaded(filters)) => Loadable::Loaded(filters),
                other => Loadable::Failed(other.err().unwrap_or_default()),
            };
            for model in inspect.models.iter_mut().filter(|model| model.digest == *digest) {
                model.filters = filters.clone();
            }
            inspect.is_read = false;
        }
        (Question::File(FileQuestion::Prepare(target)), answer) => {
            inspect.pad.receive_picture(*target, answer, shell);
            inspect.is_read = false;
        }
        (Question::Read { .. }, answer) => {
            inspect.is_reading = false;
            inspect.reading = match answer {
                Ok(Answer::Read(reading)) if inspect.image().is_some() => Some(reading),
                _ => None,
            };
        }
        (Question::Examine { model }, answer) if chosen.as_ref() == Some(model) => {
            inspect.specimens = Loadable::Idle;
            inspect.confusion = match answer {
                Ok(Answer::Examined(confusion)) => Loadable::Loaded(confusion),
                other => Loadable::Failed(other.err().unwrap_or_default()),
            };
        }
        (Question::Show { cell }, Ok(Answer::Shown(specimens))) if *cell == inspect.cell => {
            inspect.specimens = Loadable::Loaded(specimens)
        }
        (_, Ok(Answer::Exported(Exported { name, script: Some(_), set }))) => {
            let set = set.map_or(String::new(), |(_, set)| format!(" and {set}"));
            shell.inform(format!(
                "Saved train.py with {name}{set}. Keep them in one folder, and run it with Python and PyTorch."
            ));
        }
        (Question::File(_), Err(problem)) => shell.complain(format!("The net cannot be saved: {problem}.")),
        _ => {}
    }
}
