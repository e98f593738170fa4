//! Form controls that show the state, and leave the user's typing alone.

use serde_json::Value;
use web_sys::{HtmlInputElement, HtmlSelectElement, HtmlTextAreaElement};
use yew::prelude::*;

use super::numbers;
use super::term::{label_for_term, label_term};

#[derive(PartialEq, Properties)]
pub(crate) struct MenuProps {
    pub label: AttrValue,
    /// Each option's value and text.
    pub options: Vec<(String, String)>,
    pub value: String,
    pub choose: Callback<String>,
    /// Its name for a screen reader, where the label alone is ambiguous.
    #[prop_or_default]
    pub name: Option<AttrValue>,
    #[prop_or_default]
    pub hint: Option<AttrValue>,
}

#[component]
pub(crate) fn Menu(MenuProps { label, options, value, choose, name, hint }: &MenuProps) -> Html {
    // Once the user has picked an option, only the element's own value changes what it shows.
    let select = use_node_ref();
    let node = select.clone();
    let shown = value.clone();
    use_effect(move || {
        drop(
            node.cast::<HtmlSelectElement>()
                .filter(|select| select.value() != shown)
                .inspect(|select| select.set_value(&shown)),
        )
    });
    let onchange = choose.reform(|event: Event| event.target_unchecked_into::<HtmlSelectElement>().value());
    let id = id_of(name.as_ref().unwrap_or(label));
    html! {
        <div class="field">
            <label for={id.clone()}>{ label_term(label) }</label>
            <select id={id.clone()} ref={select} {onchange} aria-label={name} aria-describedby={hint.as_ref().map(|_| format!("{id}-hint"))}>
                for (value, text) in options {
                    <option key={value.clone()} value={value.clone()}>{ text }</option>
                }
            </select>
            { hint_of(&id, hint) }
        </div>
    }
}

/// How a box's text and its value correspond.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum FieldKind {
    Number,
    /// A whole number.
    #[default]
    Count,
    Counts,
    /// One number, or a list of them.
    Numbers,
    Text,
    /// A box to tick.
    Flag,
}

impl FieldKind {
    fn value(self, text: &str) -> Value {
        match self {
            Self::Number => numbers::typed_number(text),
            Self::Count => numbers::typed_count(text),
            Self::Counts => {
                text.split([',', ' ']).map(numbers::typed_count).filter(|number| !number.is_null()).collect()
            }
            Self::Numbers => numbers::typed_numbers(text),
            Self::Flag => Value::Null,
            Self::Text if text.is_empty() => Value::Null,
            Self::Text => text.into(),
        }
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(", "),
        other => other.to_string().trim_end_matches(".0").into(),
    }
}

#[derive(PartialEq, Properties)]
pub(crate) struct FieldProps {
    pub label: AttrValue,
    pub value: Value,
    pub set: Callback<Value>,
    #[prop_or_default]
    pub kind: FieldKind,
    /// Its name for a screen reader, where the label alone is ambiguous.
    #[prop_or_default]
    pub name: Option<AttrValue>,
    #[prop_or_default]
    pub hint: Option<AttrValue>,
    #[prop_or_default]
    pub placeholder: Option<AttrValue>,
    /// The term of art that explains it, where the label is not one.
    #[prop_or_default]
    pub term: Option<&'static str>,
}

#[component]
pub(crate) fn Field(FieldProps { label, value, set, kind, name, hint, placeholder, term }: &FieldProps) -> Html {
    let input = use_node_ref();
    let kind = *kind;
    let is_flag = kind == FieldKind::Flag;
    // "0." means 0, and must not be tidied into that while the user is on the way to "0.5".
    use_effect_with((input.clone(), text_of(value)), move |(input, text)| {
        drop(
            input
                .cast::<HtmlInputElement>()
                .filter(|input| !is_flag && text_of(&kind.value(&input.value())) != *text)
                .inspect(|input| input.set_value(text)),
        );
    });
    let oninput = set.reform(move |event: InputEvent| {
        let input = event.target_unchecked_into::<HtmlInputElement>();
        if is_flag { input.checked().into() } else { kind.value(&input.value()) }
    });
    let id = id_of(name.as_ref().unwrap_or(label));
    html! {
        <div class={classes!("field", is_flag.then_some("flag"), matches!(kind, FieldKind::Text | FieldKind::Numbers).then_some("long"))}>
            <label for={id.clone()}>{ label_for_term(label, term.unwrap_or(label)) }</label>
            <input
                type={is_flag.then_some("checkbox")} checked={is_flag && *value == true}
                id={id.clone()} ref={input} {oninput} {placeholder} aria-label={name} autocomplete="off" spellcheck="false"
                inputmode={matches!(kind, FieldKind::Number | FieldKind::Count).then_some("decimal")}
                aria-describedby={hint.as_ref().map(|_| format!("{id}-hint"))}
            />
            { hint_of(&id, hint) }
        </div>
    }
}

#[derive(PartialEq, Properties)]
pub(crate) struct TextBoxProps {
    pub name: AttrValue,
    pub text: String,
    pub placeholder: AttrValue,
    pub set: Callback<String>,
    #[prop_or_default]
    pub id: Option<AttrValue>,
}

/// A box whose text counts only once it is entered or left. If the state does not take it, the old text is back.
#[component]
pub(crate) fn TextBox(TextBoxProps { name, text, placeholder, set, id }: &TextBoxProps) -> Html {
    let input = use_node_ref();
    let old = text.clone();
    use_effect_with((input.clone(), text.clone()), |(input, text)| {
        drop(input.cast::<HtmlInputElement>().inspect(|input| input.set_value(text)))
    });
    let onchange = set.reform(move |event: Event| {
        let input = event.target_unchecked_into::<HtmlInputElement>();
        let typed = input.value();
        input.set_value(&old);
        typed
    });
    html! { <input type="text" {id} ref={input} aria-label={name} {placeholder} {onchange} autocomplete="off" /> }
}

#[derive(PartialEq, Properties)]
pub(crate) struct CodeProps {
    pub text: String,
    pub set: Callback<String>,
}

#[component]
pub(crate) fn Code(CodeProps { text, set }: &CodeProps) -> Html {
    let area = use_node_ref();
    use_effect_with((area.clone(), text.clone()), |(area, text)| {
        drop(
            area.cast::<HtmlTextAreaElement>()
                .filter(|area| area.value() != *text)
                .inspect(|area| area.set_value(text)),
        );
    });
    let oninput = set.reform(|event: InputEvent| event.target_unchecked_into::<HtmlTextAreaElement>().value());
    html! { <textarea ref={area} {oninput} aria-label="The spec as JSON" rows={(text.lines().count() + 1).clamp(8, 40).to_string()} spellcheck="false" /> }
}

pub(crate) fn checkbox(text: &'static str, checked: bool, toggle: Callback<Event>) -> Html {
    html! { <label class="check"><input type="checkbox" {checked} onchange={toggle} />{ label_term(text) }</label> }
}

/// What a file input lets the user choose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Files {
    One,
    Picture,
    Several,
    Folder,
}

/// Draws a file input that looks like a button.
pub(crate) fn file_button(text: &'static str, files: Files, onchange: &Callback<Event>) -> Html {
    html! { <label class="file">{ text }<input type="file" accept={(files == Files::Picture).then_some("image/*")} multiple={matches!(files, Files::Several | Files::Folder)} webkitdirectory={files == Files::Folder} {onchange} /></label> }
}

fn id_of(label: &str) -> String {
    format!("field-{}", label.to_lowercase().replace(' ', "-"))
}

fn hint_of(id: &str, hint: &Option<AttrValue>) -> Option<Html> {
    hint.as_ref().map(|hint| html! { <small id={format!("{id}-hint")}>{ hint }</small> })
}
