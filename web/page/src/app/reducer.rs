//! Routes an action to its feature, and then lets the other features catch up with what it has changed.

use derby_protocol::catalogue::{LiveView, Part};
use derby_studio::{Answer, FileQuestion, Question};

use super::action::Action;
use super::links::{self, Linked};
use super::state::State;
use super::{navigation, replies, work};
use crate::data::DataAction;
use crate::data::collection::CollectAction;
use crate::history::HistoryAction;
use crate::inspect::InspectAction;
use crate::lessons::LessonAction;
use crate::race::Overview;
use crate::race::RaceAction;
use crate::shell::{Effect, Loadable, ObjectStore, StorageArea, Tab, Undo};
use crate::{agents, build, data, history, inspect, lab, lessons, race, room, stage, sweep};

/// Applies an action, and returns the effects to carry out, in their order.
pub(crate) fn reduce(state: &mut State, action: Action) -> Vec<Effect> {
    let had_workers = state.races().worker_runs();
    let was_racing = state.races().is_racing();
    let race_version = race::stored::version(state.races());
    let work_version = work::version(state);
    let linked = Linked::of(state);
    let is_leaving =
        matches!(action, Action::Leave) && state.race.current.as_ref().is_some_and(|race| !race.has_ended());
    let is_loading = matches!(action, Action::OpenLink(_, Some(_)));
    // What the other tab has stored must stay as it is.
    let is_yielding = matches!(action, Action::Race(RaceAction::HeldElsewhere));
    let is_link = matches!(action, Action::OpenLink(..));
    let is_returning = matches!(action, Action::ReturnTo(_));
    let tab = state.shell.tab;

    route_within_locks(state, action);
    catch_up(state);
    if is_link || state.build.spec() != linked.spec.as_ref() {
        state.race.offer_recording(&state.catalogue.recordings, state.build.spec());
    }
    state.race.settle_lanes(&state.agents);

    if !is_link && state.build.plan.is_ok() && Linked::of(state) != linked {
        links::write_address(state);
    }
    if !navigation::is_offered(state, state.shell.tab) {
        state.shell.tab = Tab::Race;
    }
    if is_link || is_returning || state.shell.tab != tab {
        // First, since an effect that scrolls within the new view must come after it.
        state
            .shell
            .effects
            .insert(0, Effect::ShowView { tab: state.shell.tab, is_new_entry: !is_link && !is_returning });
    }
    if is_link || work::version(state) != work_version {
        state.shell.effects.push(work::store(state));
    }
    // Before the next lane starts, so that the last one's worker has let go of the processor.
    let workers = state.races().worker_runs();
    if workers != had_workers {
        state.shell.effects.push(Effect::KeepWorkers(workers));
    }
    state.with_races(|races, shell| races.launch(&mut shell.effects));
    let is_replaying = state.race.current.as_ref().is_some_and(|race| race.replay.is_some());
    if !is_replaying
        && (is_leaving || !is_loading && !is_yielding && race::stored::version(state.races()) != race_version)
    {
        state.shell.effects.push(race::stored::store(state.race.current.as_ref(), is_leaving));
    }
    if state.races().is_racing() != was_racing {
        state.shell.effects.push(Effect::KeepAwake(!was_racing));
    }
    let shows_data = state.shell.tab == Tab::Data && !state.shows_room();
    data::refresh(&mut state.data, shows_data, &state.build, &state.agents, &mut state.shell);
    follow_on_stage(state);
    inspect_when_idle(state);
    std::mem::take(&mut state.shell.effects)
}

/// Routes an action, takes back any change to a locked part, and keeps the notice true to the net.
fn route_within_locks(state: &mut State, action: Action) {
    state.shell.notice.take_if(|notice| notice.is_problem && action.is_attempt());
    let notice = state.shell.notice.clone();
    let revision = state.build.revision;
    let weights = state.build.draft["init"].clone();
    let is_loading = matches!(action, Action::OpenLink(_, Some(_)));
    let is_locked = !action.overrides_locks() && state.lessons.locks().locks_some_of_the_spec();
    let locked_draft = is_locked.then(|| state.build.draft.clone());
    route(state, action);
    if let Some(before) = locked_draft.filter(|before| state.lessons.locks().forbids(before, &state.build.draft)) {
        state.build.replace(before);
        state.shell.complain("The lesson or its link has locked that part of the spec.");
    }
    if state.build.revision != revision && state.shell.notice == notice && !is_loading {
        // The user has moved on from the net that the notice is about.
        state.shell.withdraw_undo(|undo| matches!(undo, Undo::Net(_)));
        build::announce_weights(&state.build, &weights, &mut state.shell);
    }
}

fn route(state: &mut State, action: Action) {
    match action {
        Action::Agent(action) => {
            let context =
                agents::Context { in_use: state.races().agents_in_use(), is_workshop: state.catalogue.workshop };
            agents::reduce(&mut state.agents, action, &context, &mut state.shell);
        }
        Action::Build(action) => {
            build::reduce(&mut state.build, action, |draft| state.data.set_of(draft), &mut state.shell)
        }
        Action::Data(action) => route_data(state, action),
        Action::History(action) => {
            state.with_history(|history, context, shell| history::reduce(history, action, context, shell))
        }
        Action::Inspect(action) => {
            if matches!(action, InspectAction::Pen { .. } | InspectAction::Wipe | InspectAction::PicturePicked) {
                state.stage.feed_from_pad();
            }
            inspect::reduce(&mut state.inspect, action, &mut state.shell);
        }
        Action::Lab(action) => {
            let mut context = lab::Context { build: &state.build, race: &mut state.race, agents: &mut state.agents };
            lab::reduce(&mut state.lab, action, &mut context, &mut state.shell);
        }
        Action::Lesson(action) => {
            state.with_lessons(|lessons, context, shell| lessons::reduce(lessons, action, context, shell))
        }
        Action::Race(action) => {
            let mut context = race::Context {
                build: &state.build,
                agents: &mut state.agents,
                experiments: &mut state.lab.experiments,
            };
            race::reduce(&mut state.race, action, &mut context, &mut state.shell);
        }
        Action::Room(action) => state.with_room(|room, context, shell| room::reduce(room, action, context, shell)),
        Action::Stage(action) => stage::reduce(&mut state.stage, action, state.race.current.as_ref()),
        Action::Sweep(action) => {
            state.with_sweep(|sweeps, context, shell| sweep::reduce(sweeps, action, context, shell))
        }
        Action::OpenLink(link, snapshot) => links::open(state, *link, snapshot),
        Action::CopyLink(target) => links::copy(state, target),
        Action::SwitchScheme => links::switch_scheme(state, ""),
        Action::OpenTab(tab) | Action::ReturnTo(tab) => state.shell.tab = tab,
        Action::Notify(Ok(news)) => state.shell.inform(news),
        Action::Notify(Err(problem)) => state.shell.complain(problem),
        Action::DismissNotice => state.shell.notice = None,
        Action::TakeBack => take_back(state),
        Action::Replied { agent, reply } => replies::route(state, &agent, *reply),
        Action::Uploaded { agent, digest, outcome } => replies::route_upload(state, &agent, &digest, &outcome),
        Action::SocketClosed { agent } => {
            if agent == state.agents.browser.address && state.room.give_up_https() {
                links::switch_scheme(state, "&gpu=failed");
            }
            state.agents.socket_closed(&agent);
        }
        Action::Answered(question, answer) => route_answer(state, &question, answer),
        Action::Listed(entries, sets) => {
            let had_sets = state.data.sets.len();
            history::receive_entries(&mut state.history, entries, &mut state.race);
            state.data.list(sets);
            if state.data.sets.len() > had_sets {
                state.retry_failures();
            }
        }
        Action::Stored(area, is_taken) => {
            state.refusing.retain(|known| *known != area);
            state.refusing.extend((!is_taken).then_some(area));
            if area == StorageArea::Database(ObjectStore::Races) {
                state.race.current.iter_mut().for_each(|race| race.is_being_stored = false);
            }
        }
        Action::WebGpuProbed(webgpu) => {
            state.agents.browser.webgpu = Some(webgpu);
            state.with_room(room::report_hardware);
        }
        Action::Leave => {}
    }
}

/// Routes an action on data sets, and tells the features that wait for a set.
fn route_data(state: &mut State, action: DataAction) {
    let is_collected = matches!(action, DataAction::Packed(Ok(_)));
    if is_collected || matches!((&action, &state.data.preview), (DataAction::Keep, Loadable::Loaded(_))) {
        state.retry_failures();
    }
    if let (DataAction::Fetching(digest, Some(fraction)), Some(race)) = (&action, &state.race.current)
        && race.plan.spec().blobs().any(|named| named == digest)
    {
        route(state, Action::Race(RaceAction::Downloading { race: race.number, fraction: *fraction }));
    }
    state.with_data(|data, context, shell| data::reduce(data, action, context, shell));
    if is_collected && !state.lessons.locks().locks_some_of_the_spec() {
        route(state, Action::Race(RaceAction::Start));
        state.shell.show_tab(Tab::Race);
    }
}

/// Gives the studio's answer to the feature that asked.
fn route_answer(state: &mut State, question: &Question, answer: Result<Answer, String>) {
    match question {
        Question::File(FileQuestion::ImportData(_)) => data::receive_preview(&mut state.data, answer, &mut state.shell),
        Question::File(FileQuestion::ImportWeights { .. }) => {
            build::receive_weights(&mut state.build, answer, |draft| state.data.lacks(draft), &mut state.shell)
        }
        // `io` asks for a report itself, and saves it.
        Question::File(FileQuestion::Report { .. }) => {}
        Question::Browse { .. } => state.data.gallery.receive(answer),
        Question::Gallery { .. } | Question::Look(..) => stage::receive_answer(&mut state.stage, question, answer),
        Question::Augment { .. } => state.build.augmentation.receive(answer),
        Question::Load { .. }
        | Question::Read { .. }
        | Question::Examine { .. }
        | Question::Show { .. }
        | Question::File(FileQuestion::Export(_) | FileQuestion::Prepare(_)) => {
            inspect::receive_answer(&mut state.inspect, question, answer, &mut state.shell)
        }
    }
}

/// Has the feature that offered the notice's way back take it.
fn take_back(state: &mut State) {
    let Some(undo) = state.shell.notice.take().and_then(|notice| notice.undo) else { return };
    match undo {
        Undo::Net(draft) => state.build.replace(draft),
        Undo::Race(id) => route(state, Action::History(HistoryAction::Restore(id))),
        Undo::Set { digest, was_used } => {
            route(state, Action::Data(DataAction::Restore(digest.clone())));
            if was_used {
                route(state, Action::Data(DataAction::Use(Some(digest))));
            }
        }
        Undo::Pictures => route(state, Action::Data(DataAction::Collect(CollectAction::Restore))),
        Undo::Agent(link, name) => state.agents.connect(link, name, &mut state.shell.effects),
        Undo::Lesson => route(state, Action::Lesson(LessonAction::UndoStartOver)),
    }
}

/// Lets each feature that follows another one react. A lesson must see its race before the next one replaces it.
fn catch_up(state: &mut State) {
    state.with_races(|races, _| race::remote::disconnect_lost(races));
    state.race.is_rate_locked =
        [Part::Optimizer, Part::Schedule].into_iter().any(|part| state.lessons.locks().locks(part));
    state.race.are_lanes_locked = state.lessons.locks().locks(Part::Lanes);
    let mut races =
        race::Scheduler { race: &mut state.race, agents: &mut state.agents, experiments: &mut state.lab.experiments };
    race::moves::follow(&mut races, &mut state.shell);
    race::rate::follow(&mut races, &mut state.build, &mut state.shell);
    state.race.note_speeds(&mut state.shell.effects);
    state.with_room(room::follow);
    if state.room.is_teacher() {
        state.lessons.unlock();
    }
    state.with_lessons(|lessons, context, _| lessons::follow_runs(lessons, context));
    state.with_room(room::report_lesson);
    if let Some(race) = &mut state.race.current {
        race.store_if_over(&mut state.shell.effects);
    }
    lab::split::follow(&mut state.lab, &mut state.race, &mut state.agents, &mut state.shell.effects);
    lab::store_news(&mut state.lab, &mut state.shell.effects);
    sweep::follow(&mut state.sweep, &state.race, &mut state.shell);
    state.with_history(|history, context, shell| history::continue_series(history, &mut context.races, shell));
}

fn follow_on_stage(state: &mut State) {
    let mut context = stage::Context {
        is_shown: state.shell.tab == Tab::Race && !state.shows_room(),
        shows_filters: [LiveView::Kernel, LiveView::Filters].into_iter().any(|view| state.lessons.shows(view)),
        build: &state.build,
        races: Overview { race: &state.race, agents: &state.agents, experiments: &state.lab.experiments },
        inspect: &mut state.inspect,
    };
    stage::follow(&mut state.stage, &mut context, &mut state.shell);
}

/// Looks inside the trained nets, and previews augmentation. That takes the processor, so it waits until no lane is timed.
fn inspect_when_idle(state: &mut State) {
    let is_timing = state.is_timing();
    let race = state.race.current.as_ref().filter(|race| !race.is_live() || !is_timing);
    let step = state.stage.held_step(race);
    inspect::follow_race(&mut state.inspect, race, step, state.build.spec());
    if !is_timing && state.agents.browser.has_simd && state.agents.is_settled() {
        let is_in_lesson = state.shell.tab == Tab::Race && state.lessons.shows(LiveView::Mistakes);
        inspect::ask_for_missing(
            &mut state.inspect,
            is_in_lesson || state.shell.tab == Tab::Mistakes,
            &mut state.shell,
        );
        state.build.augmentation.refresh(&state.build.draft, &state.lessons.previewed_specs(), &mut state.shell);
    }
}
