# Hour 48 of invasive ventilation, and whether the admission is coded for ventilator pneumonia.
predicates:
  ventilated:
    code: VENTILATION//START
  stopped:
    code: { any: [VENTILATION//END, HOSPITAL_DISCHARGE, MEDS_DEATH] }
  discharged:
    code: HOSPITAL_DISCHARGE
  pneumonia:
    code: { any: [DIAGNOSIS//ICD9CM//99731, DIAGNOSIS//ICD10CM//J95851] }

trigger: ventilated

windows:
  onset:
    start: trigger
    end: start + 48h
    start_inclusive: false
    end_inclusive: true
    has:
      stopped: (None, 0)
    index_timestamp: end
  stay:
    start: onset.end
    end: start -> discharged
    start_inclusive: false
    end_inclusive: true
  coding:
    start: stay.end
    end: start + 14d
    start_inclusive: true
    end_inclusive: true
    label: pneumonia
