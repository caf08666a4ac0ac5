max_new_tokens: 4096
answer_tokens: 32
temperature: 0.0
top_p: 1.0
top_k: 0
seed: 0
until: []
qa_template: 'These images are frames of one video shot, in order. Some of the people
  in it have a label; the others have none. {grounding}

  {input_boxes_string}

  The answer is a label, or UNIDENTIFIED if the person asked about has no label. Give
  only the answer.

  Options: {options}

  Question: {question}'
caption_template: 'These images are frames of one video shot, in order. Some of the
  people in it have a label; the others have none. {grounding}

  {input_boxes_string}

  Say what happens in the shot, in one sentence of at most 40 words. Mention each
  label ({labels}) once, with a short visible trait of that person. Use ordinary words,
  such as "a man", for everyone else. Give only the sentence.'
dense_template: These images are frames from a short stretch of a long video, in order.
  If something of note happens around its middle, say what, in one sentence of at
  most 40 words. If not, say NOTHING.
street_template: 'These images are frames from the front camera of a car, the host,
  in order. {grounding}

  {input_boxes_string}

  Say what the host does, as in "The host is slowing while turning left." Then, for
  each car, truck, bike or pedestrian that moves ahead of it, give a sentence such
  as "A car is in the left lane and approaching.", and one such as "It is then in
  the host lane and moving away." for each change. Give only these sentences.'
caption_tokens: 64
frames: 2
min_pixels: 4096
max_pixels: 4096
