/*
 * The chain form. The server sends a card for every type of service; this
 * moves them between the stack and a hidden shelf, where they are disabled.
 */
horizon.addInitFunction(function () {
  'use strict';

  // Well above what the API takes, which then says what its limit is.
  var MAX_FILE = 256 * 1024;

  function update($builder) {
    var $cards = $builder.find('.storm-stack').children();
    var chosen = $cards.get().map(function (card) {
      return card.dataset.stormService;
    });
    $cards.prop('disabled', false);
    $builder.find('.storm-shelf').children().prop('disabled', true);
    $builder.find('.storm-empty').toggle(!$cards.length);
    $builder.find('[data-storm-add]').each(function () {
      var taken = chosen.indexOf(this.dataset.stormAdd) >= 0;
      $(this).prop('disabled', taken).toggleClass('disabled', taken);
    });
    $cards.find('[data-storm-move]').prop('disabled', false);
    $cards.first().find('[data-storm-move=up]').prop('disabled', true);
    $cards.last().find('[data-storm-move=down]').prop('disabled', true);
  }

  function add() {
    var name = this.dataset.stormAdd;
    var $builder = $(this).closest('.storm-builder');
    var $stack = $builder.find('.storm-stack');
    var card = $builder.find('.storm-card').get().find(function (each) {
      return each.dataset.stormService === name;
    });
    var later = $stack.children().get().find(function (each) {
      return Number(each.dataset.stormRank) > Number(card.dataset.stormRank);
    });
    $stack[0].insertBefore(card, later || null);
    update($builder);
    $(card).find('.form-control').first().trigger('focus');
  }

  function move() {
    var $card = $(this).closest('.storm-card');
    var $builder = $card.closest('.storm-builder');
    // Moving the neighbour leaves the focus on this button.
    if (this.dataset.stormMove === 'up') {
      $card.after($card.prev());
    } else if (this.dataset.stormMove === 'down') {
      $card.before($card.next());
    } else {
      $builder.find('.storm-shelf').append($card);
    }
    update($builder);
  }

  function load() {
    var file = this.files[0];
    var $text = $(this).closest('.form-group').find('textarea');
    if (!file) {
      return;
    }
    var reader = new FileReader();
    reader.onload = function () {
      $text.val(reader.result);
    };
    reader.onerror = function () {
      horizon.alert('error', gettext('Unable to read the file.'));
    };
    if (file.size > MAX_FILE) {
      horizon.alert('error', gettext('The file is too large for a rule file.'));
    } else {
      reader.readAsText(file);
    }
    this.value = '';
  }

  function begin(page) {
    $(page).find('.storm-builder').each(function () {
      update($(this));
    });
  }

  $(document)
    .on('click', '[data-storm-add]', add)
    .on('click', '[data-storm-move]', move)
    .on('change', '[data-storm-load]', load);
  horizon.modals.addModalInitFunction(begin);
  begin(document);
});
