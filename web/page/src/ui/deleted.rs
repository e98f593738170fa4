//! Deleted races and sets, which stay until the user deletes them for good.

use yew::prelude::*;

/// Draws a list of deleted things. Each item is a key and a name, and `restore` and `erase` get the key.
pub(crate) fn view<'a>(
    heading: &'static str,
    items: impl Iterator<Item = (&'a str, &'a str)>,
    restore: &Callback<String>,
    erase: &Callback<String>,
) -> Html {
    let row = |(key, name): (&str, &str)| {
        let with_key = |callback: &Callback<String>| {
            let key = key.to_owned();
            callback.reform(move |_| key.clone())
        };
        html! {
            <li key={key} class="row" data-deleted={name.to_owned()}>
                <span>{ name }</span>
                <button class="small" onclick={with_key(restore)}>{ "Restore" }</button>
                <button class="small problem" onclick={with_key(erase)}>{ "Delete for good" }</button>
            </li>
        }
    };
    let rows: Vec<_> = items.map(row).collect();
    html! {
        if !rows.is_empty() {
            <section class="deleted" aria-label={heading}>
                <h3>{ heading }</h3>
                <small>{ "They take up the browser's storage until you delete them for good." }</small>
                <ul>{ for rows }</ul>
            </section>
        }
    }
}
