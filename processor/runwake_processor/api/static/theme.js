// Light or dark: the system's choice, unless the reader made another.

const KEY = "runwake.theme";
const THEMES = ["system", "light", "dark"];

export function offerThemes(button) {
  let theme = localStorage.getItem(KEY) ?? THEMES[0];
  function apply() {
    document.documentElement.dataset.theme = theme;
    button.textContent = `Theme: ${theme}`;
  }
  button.addEventListener("click", () => {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    localStorage.setItem(KEY, theme);
    apply();
  });
  apply();
}
