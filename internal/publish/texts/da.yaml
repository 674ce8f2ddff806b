proposal:
  title: Forslag
  revised: Revideret forslag
  cause: Sandsynlig årsag
  plan: Planlagt ændring
  tests: Test
  files: Filer
  branch: Branch
  dependencies: Nye afhængigheder
  unseen: "Billeder, som ikke kunne sendes til modellen:"
  foreseen: "Som planlagt bliver ændringen afvist på grund af indstillingen {setting}."
  approve_comment: "{approvers} kan godkende ved at skrive {approve}, eventuelt efterfulgt af instruktioner."
  approve_label: "Etiketten {label} godkender forslaget."
  otherwise: "Intet bliver implementeret før godkendelsen. Svar for at ændre planen, eller skriv {cancel}."
other:
  or: eller
  not_approved: "Forslaget er ikke godkendt hermed."
  hint_wording: "Det godkendte ikke forslaget."
  hint_new_label: "Den etiket blev oprettet eller omdøbt efter forslaget, så den har ikke godkendt det. Fjern den, og tilføj den igen."
  hint_not_approver: "Din kommentar kan ikke godkende dette forslag."
  invalidated_issue_changed: "Issuet blev redigeret efter forslaget, så forslaget er ikke længere gyldigt."
  invalidated_proposal_changed: "Forslaget blev redigeret eller slettet, så det er ikke længere gyldigt."
  invalidated_retry: "Samovar skriver et nyt forslag, når en tilladt forfatter skriver en kommentar, for eksempel {retry}."
  edited: "Samovar ignorerer disse redigeringer, for alle med skriveadgang kan redigere et indlæg, og serveren oplyser ikke, hvem der gjorde det:"
  edited_description: "Beskrivelsen. Skriv en ny kommentar for at bede om en ændring."
  edited_unanswered: "Issuets tekst. Skriv {retry} for at få den læst igen."
  edited_comment: "[Denne kommentar]({link}) og en eventuel kommando i den. Skriv den som en ny kommentar, hvis den skal gælde."
  retargeted: "Base-branchen blev ændret af en, der ikke er tilladt forfatter. Den bestemmer indstillinger og tjek, så arbejdet fortsætter først, når en tilladt forfatter skriver {retry}."
  withdraw_approval: "Base-branchen blev ændret, så det seneste review dækker ikke længere denne pull request, og godkendelsen er trukket tilbage. Skriv {review}, hvis der ikke følger et nyt review."
  duplicate_pull: "Denne pull request er en dublet: serveren oprettede den to gange. Arbejdet fortsætter i {pull}."
  too_large_description: "Beskrivelsen fylder mere end 1 MiB, så Samovar læser den ikke. Gør den kortere, og vedhæft lange logs som filer."
  too_large_comment: "En kommentar her fylder mere end 1 MiB, så Samovar har ignoreret den og en eventuel kommando i den. Skriv en kortere, og vedhæft lange logs som filer."
  too_large_thread: "Tråden har mere end 5.000 kommentarer og hændelser, så Samovar gør ikke mere her. Fortsæt i en ny."
  cancelled: "Annulleret. Der sker ikke mere her, før nogen skriver {retry}."
  daily_limit: "Den daglige grænse {setting} er nået. Arbejdet fortsætter automatisk i morgen."
  review_limit: "Revieweren beder stadig om ændringer, og reviewrunderne er stoppet. En person må afgøre det: afvis reviewet, skriv en kommentar med instruktioner, eller skriv {retry} for flere runder."
  ci_failing: "CI fejler stadig efter to forsøg på at rette fejlen. En person må undersøge det; {retry} giver to forsøg mere."
  base_ci_failing: "CI fejler, men de samme job fejler på base-branchen, så Samovar forsøger ikke at rette dem i denne pull request."
  pr_ready: "Pull requesten er klar: {link}"
  pushed: "Har pushet {commit}: {title}"
  rebased: "{base} blev force-pushet, så denne branch er rebaset på den og også force-pushet."
  duplicate_issue: "Dette issue er en dublet: serveren oprettede det to gange. Arbejdet fortsætter i {issue}."
  failed_after_push: "Ændringen blev pushet til {branch}, men et senere trin mislykkedes."
  failed: "Trinnet mislykkedes, og intet blev pushet."
  failed_gate: "Ændringen bestod ikke gaten {gate}, og intet blev pushet."
  refused_hosts: "Sandboxen blokerede disse hosts; tilføj de nødvendige i {setting}:"
  output: Output
  inspect: "{command} viser sessionen og dens ændring."
  retry: "Skriv {retry} for at begynde igen."
  not_tested: "**Ikke testet.** Samovar kender ingen tjek for dette projekt; angiv dem i {file}."
  changed_scripts: "**Ændringen påvirker, hvad tjekkene kører:**"
  omitted: "**Skrevet i sessionen, men ikke pushet** (ignoreret af git eller i et submodul):"
  evidence: Dokumentation
  checks: Tjek
  test_count: Beståede test
  before_after: "{before} før, {after} efter"
  baseline_failing: "tjekkene fejlede før denne ændring"
  regression_test: Regressionstest
  regression_fails_before: "de ændrede test fejler på den gamle kode og består nu"
  regression_passes_before: "de ændrede test består også på den gamle kode"
  unmeasured: ikke målt
  none: ingen
  size: Størrelse
  size_value: "{files} fil(er), +{added} −{deleted}"
  model: Model
  cost: Pris
  cost_unknown: "ukendt"
  tokens: "{tokens} tokens"
  verdict_comment: "**Ingen ændringer ønskes.** Dette er en kommentar, så den ikke tæller som en af branchens krævede godkendelser."
  findings: Fund uden for diffen
  resolved: Løst siden sidste review
  unreviewed: Ikke gennemgået
  more: "og {count} flere"
  backlog_intro: "Opgaver fra {file}, ét commit for hver. Samovar skriver denne beskrivelse om efter hver opgave."
  backlog_task: Opgave
  backlog_failed: "Ændringen er kasseret. For et nyt forsøg: omformulér opgaven på base-branchen, eller merge og nulstil dens afkrydsningsfelt til {box}."
