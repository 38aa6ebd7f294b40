- in_guessed_include:
- ping:
  wen: true
